// Random traffic through a random primitive, with every item accounted for.
#pragma once

#include <cstddef>
#include <cstdint>

namespace penstock::test {

struct Traffic {
  std::uint64_t seed = 0;
  std::size_t most_threads = 4;  ///< on each side
  std::uint64_t items = 1000;    ///< about this many, unless it is stopped first
  bool for_each_slot = false;    ///< that many times the capacity, so that quick shapes run longer
  bool stops = false;            ///< another thread closes, cancels or fails it at some moment
  bool throws = false;           ///< now and then, moving an item throws
  bool pauses = false;           ///< signals interrupt the threads, and hold them wherever they are
};

/// The items delivered. Throws std::logic_error if one was lost, doubled, leaked or out of order.
/// Aborts with a report if it hangs.
std::uint64_t run(Traffic traffic);

}  // namespace penstock::test
