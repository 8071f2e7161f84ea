// ChannelRegistry: channels by name, so that a producer and a consumer need only share that.
//
// Any thread may call anything. A name is any text. A channel lives for as long as anyone holds it.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/pipeline/channel.hpp"

namespace penstock::ops {

class ChannelExists : public std::runtime_error {
 public:
  explicit ChannelExists(std::string_view name)
      : std::runtime_error("channel '" + std::string(name) + "' already exists") {}
};

class NoSuchChannel : public std::runtime_error {
 public:
  explicit NoSuchChannel(std::string_view name)
      : std::runtime_error("channel '" + std::string(name) + "' does not exist") {}
};

template <class Backend = HostBackend>
class ChannelRegistry {
 public:
  using Handle = std::shared_ptr<Channel<Backend>>;

  /// Throws ChannelExists. The other calls throw NoSuchChannel.
  Handle create(std::string_view name, std::size_t capacity, Backend backend = {}) {
    auto channel = std::make_shared<Channel<Backend>>(capacity, std::move(backend));
    const std::lock_guard lock(mutex_);
    if (!channels_.try_emplace(std::string(name), channel).second) throw ChannelExists(name);
    return channel;
  }

  Handle open(std::string_view name) const {
    const std::lock_guard lock(mutex_);
    return find(name)->second;
  }

  /// Ends the stream. The channel can still be opened, and what it holds popped.
  void close(std::string_view name) { open(name)->close(); }

  /// Frees the name. A channel that was not closed is cancelled, so that nobody waits on it for
  /// ever.
  void remove(std::string_view name) {
    std::unique_lock lock(mutex_);
    const auto removed = channels_.extract(find(name));
    lock.unlock();
    if (!removed.mapped()->is_closed()) removed.mapped()->cancel();
  }

  /// The channels' names, sorted.
  std::vector<std::string> names() const {
    const std::lock_guard lock(mutex_);
    return channels_ | std::views::keys | std::ranges::to<std::vector>();
  }

 private:
  auto find(std::string_view name) const {
    const auto found = channels_.find(name);
    if (found == channels_.end()) throw NoSuchChannel(name);
    return found;
  }

  mutable std::mutex mutex_;
  std::map<std::string, Handle, std::less<>> channels_;
};

}  // namespace penstock::ops
