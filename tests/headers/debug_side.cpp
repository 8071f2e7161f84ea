#include "debug_side.hpp"

namespace penstock::test {

Status try_pop_in_debug(Queue<int, Sharing::spsc>& queue) { return queue.try_pop().status(); }

}  // namespace penstock::test
