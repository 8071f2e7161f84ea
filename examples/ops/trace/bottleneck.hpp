// Which stage of a run held the others up.
#pragma once

#include <string>

#include "ops/trace/timeline.hpp"

namespace penstock::ops {

/// A few lines on a DataQueueOp's run of this length. The bottleneck is on the side that spent the
/// smaller share of its time blocked: the consumer, or else the workers' longest activity.
std::string describe_bottleneck(const Timeline::Totals& totals, Timeline::Seconds length);

}  // namespace penstock::ops
