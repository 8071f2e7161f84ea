// Part of shared_test.cpp that is built without NDEBUG, and linked after the part that has it.
#pragma once

#include <penstock/queue.hpp>

namespace penstock::test {

Status try_pop_in_debug(Queue<int, Sharing::spsc>& queue);

}  // namespace penstock::test
