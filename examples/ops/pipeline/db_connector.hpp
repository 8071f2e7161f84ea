// DbConnector: the Connector of rows.
//
// End of epoch and end of stream are not rows. Every producer calls end_epoch() or close(), and
// every consumer's pop() then says Status::end_of_epoch or Status::closed.
#pragma once

#include <penstock/connector.hpp>

#include "ops/core/row.hpp"

namespace penstock::ops {

using DbConnector = Connector<TensorRow>;

}  // namespace penstock::ops
