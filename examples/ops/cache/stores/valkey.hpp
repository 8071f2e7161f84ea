// Valkey: pipelined commands to one server, through hiredis. Many threads may use one at once.
#pragma once

#include <hiredis/hiredis.h>

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace penstock::ops {

class Valkey {
 public:
  using Command = std::vector<std::string_view>;
  using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

  /// Connects to "valkey://[[USER]:PASSWORD@]HOST[:PORT]". Throws if it cannot.
  explicit Valkey(const std::string& url);

  /// Sends all the commands, then passes each reply to `take`. Throws if the connection is lost or
  /// times out, or the server answers with an error.
  void run(std::span<const Command> commands, const std::function<void(std::size_t, Reply)>& take);
  Reply run(const Command& command);

  /// The server's URL, with the password hidden.
  const std::string& url() const noexcept { return url_; }

 private:
  using Connection = std::unique_ptr<redisContext, decltype(&redisFree)>;

  Connection connection();
  void log_in(redisContext& server) const;
  Reply next_reply(redisContext& server) const;
  std::runtime_error failure(const std::string& cause) const;

  std::string url_, host_, user_, password_;
  int port_ = 6379;
  std::mutex mutex_;
  std::vector<Connection> idle_;
};

}  // namespace penstock::ops
