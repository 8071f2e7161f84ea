// Four workers take uneven time over their items, and the results still come out in order.
#include <penstock/penstock.hpp>
#include <print>
#include <ranges>
#include <string>

using namespace std::chrono_literals;

char letter(int number) {
  std::this_thread::sleep_for(number % 3 * 1ms);
  return static_cast<char>('a' + number);
}

int main() {
  constexpr std::size_t workers = 4, consumers = 1, slots_per_worker = 8;
  penstock::Queue<int> numbers(8);
  penstock::Connector<char> letters(workers, consumers, slots_per_worker,
                                    penstock::Deal::on_demand);
  penstock::TaskGroup group;
  map_ordered(group, numbers, letters, letter);
  group.spawn("reader", [&] {
    if (numbers.push_range(std::views::iota(0, 26)).status == penstock::Status::ok) numbers.close();
  });

  std::string alphabet;
  for (const char next : letters.consumer(0)) alphabet += next;
  group.join();
  std::println("{}", alphabet);  // abcdefghijklmnopqrstuvwxyz
}
