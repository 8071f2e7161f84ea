#include "other_side.hpp"

namespace penstock::test {

void pass_on(Queue<int>& from, Queue<int>& to) {
  for (const int item : from) {
    if (to.push(item) != Status::ok) throw Cancelled();
  }
}

}  // namespace penstock::test
