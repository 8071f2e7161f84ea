// Four workers load rows in parallel, and the rows come out in order.
#include <penstock/penstock.hpp>
#include <print>
#include <string>

int main() {
  constexpr std::size_t workers = 4;
  constexpr std::uint64_t rows = 26;
  penstock::Connector<std::string> out(workers, 1, 8, penstock::Deal::on_demand);
  penstock::TaskGroup group;
  group.watch(out);
  for (std::size_t me = 0; me < workers; ++me) {
    group.spawn("worker", [&, me] {
      for (;;) {
        const auto position = out.claim(me);
        if (!position) return;
        if (*position >= rows) break;
        const std::string row(1, static_cast<char>('a' + *position));
        if (out.push(me, row) != penstock::Status::ok) return;
      }
      out.close(me);
    });
  }

  for (const std::string& row : out.consumer(0)) std::print("{}", row);
  group.join();
  std::println();  // abcdefghijklmnopqrstuvwxyz
}
