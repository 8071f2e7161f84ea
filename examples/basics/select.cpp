// One thread serves two queues, the urgent one first, and closes them once they have been idle.
#include <penstock/penstock.hpp>
#include <print>

using namespace std::chrono_literals;

int main() {
  penstock::Queue<char> urgent(4);
  penstock::Queue<char> normal(4);
  (void)normal.push('b');
  (void)urgent.push('a');

  std::string served;
  const auto serve = [&](char request) { served += request; };
  for (;;) {
    const auto status = select(on_pop(urgent, serve), on_pop(normal, serve), 2ms);
    if (status == penstock::Status::closed) break;  // both are closed and empty
    if (status == penstock::Status::timeout) {
      urgent.close();
      normal.close();
    }
  }
  std::println("{}", served);  // ab
}
