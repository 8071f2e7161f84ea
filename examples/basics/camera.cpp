// A camera that never waits. A slow viewer misses old frames, and always gets the newest.
#include <penstock/penstock.hpp>
#include <print>
#include <vector>

using namespace std::chrono_literals;

struct Frame {
  int number;
  std::vector<std::byte> pixels;
};

int main() {
  penstock::Queue<Frame> frames(2);
  penstock::TaskGroup group;
  group.watch(frames);
  group.spawn("camera", [&] {
    for (int number = 1; number <= 200; ++number) {
      Frame frame{number, std::vector<std::byte>(640UZ * 480)};
      if (frames.push_overwrite(std::move(frame)) != penstock::Status::ok) return;
      std::this_thread::sleep_for(100us);
    }
    frames.close();
  });

  std::uint64_t shown = 0;
  int newest = 0;
  for (const Frame& frame : frames) {
    newest = frame.number;
    ++shown;
    std::this_thread::sleep_for(1ms);
  }
  group.join();
  std::println("{} {}", newest, shown + frames.stats().dropped);  // 200
}
