#include "ops/cache/stores/valkey.hpp"

#include <poll.h>
#include <pthread.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <regex>
#include <utility>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

constexpr timeval timeout{10, 0};

// Blocks SIGPIPE in a scope. Writing to a lost server raises it, which would kill the program.
class NoPipeSignal {
 public:
  NoPipeSignal() noexcept {
    sigemptyset(&pipe_);
    sigaddset(&pipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_, &before_);
  }
  NoPipeSignal(const NoPipeSignal&) = delete;
  NoPipeSignal& operator=(const NoPipeSignal&) = delete;
  ~NoPipeSignal() {
    constexpr timespec at_once{};
    sigtimedwait(&pipe_, nullptr, &at_once);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t pipe_{}, before_{};
};

std::string percent_decoded(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code = text.size() >= 3 && text[0] == '%'
                          ? whole_number<unsigned char>(text.substr(1, 2), 16)
                          : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[0];
    text.remove_prefix(code ? 3 : 1);
  }
  return plain;
}

void append_command(redisContext& server, const Valkey::Command& command) {
  std::vector<const char*> words;
  std::vector<std::size_t> lengths;
  for (const std::string_view word : command) {
    words.push_back(word.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
    lengths.push_back(word.size());
  }
  if (redisAppendCommandArgv(&server, static_cast<int>(words.size()), words.data(),
                             lengths.data()) != REDIS_OK)
    throw std::bad_alloc();
}

// An error reply begins with its kind.
std::string explained(std::string_view reply) {
  constexpr std::string_view cluster = "the server is part of a cluster, which is not supported";
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> causes{{
      {"OOM ", "the server is full: it is out of memory; raise its maxmemory"},
      {"READONLY ", "the server is a read-only replica; give its primary"},
      {"NOAUTH ", "the server needs a password"},
      {"MOVED ", cluster},
      {"ASK ", cluster},
      {"CROSSSLOT ", cluster},
      {"CLUSTERDOWN ", cluster},
  }};
  for (const auto& [kind, cause] : causes) {
    if (reply.starts_with(kind)) return formatted("{} ({})", cause, reply);
  }
  return formatted("the server refuses: {}", reply);
}

}  // namespace

Valkey::Valkey(const std::string& url) : url_(without_password(url)) {
  const std::regex form(
      R"(valkey://(?:([^:]*)(?::(.*))?@)?(?:\[([\w:.%]+)\]|([\w.-]+))(?::(\d{1,5}))?/?)");
  std::smatch parts;
  const bool has_form = std::regex_match(url, parts, form);
  if (has_form && parts[5].matched) port_ = std::stoi(parts[5]);
  if (!has_form || port_ > 65'535) {
    throw std::invalid_argument(
        "the cache's address is not of the form valkey://HOST:PORT, with any user and password "
        "before the host");
  }
  user_ = percent_decoded(parts[1].str());
  password_ = percent_decoded(parts[2].str());
  if (const char* const given = std::getenv("PENSTOCK_VALKEY_PASSWORD");
      given != nullptr && password_.empty())
    password_ = given;
  if (password_.empty()) password_ = std::exchange(user_, {});  // as in valkey-cli's PASSWORD@HOST
  host_ = parts[3].matched ? parts[3] : parts[4];
  run({"PING"});
}

std::runtime_error Valkey::failure(const std::string& cause) const {
  return std::runtime_error("the cache " + url_ + ": " + cause);
}

Valkey::Connection Valkey::connection() {
  for (const std::lock_guard lock(mutex_); !idle_.empty(); idle_.pop_back()) {
    // An idle connection has something to read only if the server has closed it.
    if (pollfd closed{idle_.back()->fd, POLLIN, 0}; ::poll(&closed, 1, 0) != 0) continue;
    Connection idle = std::move(idle_.back());
    idle_.pop_back();
    return idle;
  }
  redisOptions options{};
  REDIS_OPTIONS_SET_TCP(&options, host_.c_str(), port_);
  options.connect_timeout = options.command_timeout = &timeout;
  Connection made(redisConnectWithOptions(&options), redisFree);
  if (!made) throw std::bad_alloc();
  if (made->err != 0) throw failure(std::string("cannot connect: ") + made->errstr);
  made->reader->maxbuf = 0;  // or hiredis frees its buffer after every large reply
  if (!password_.empty()) log_in(*made);
  return made;
}

// The error omits the server's reply, which may quote the command and so the password.
void Valkey::log_in(redisContext& server) const {
  append_command(server,
                 user_.empty() ? Command{"AUTH", password_} : Command{"AUTH", user_, password_});
  if (next_reply(server)->type == REDIS_REPLY_ERROR)
    throw failure("the server does not accept this user and password");
}

Valkey::Reply Valkey::next_reply(redisContext& server) const {
  void* reply = nullptr;
  if (redisGetReply(&server, &reply) != REDIS_OK)
    throw failure(std::string("the server was lost or does not answer: ") + server.errstr);
  return {static_cast<redisReply*>(reply), freeReplyObject};
}

void Valkey::run(std::span<const Command> commands,
                 const std::function<void(std::size_t, Reply)>& take) {
  const NoPipeSignal quiet;
  Connection server = connection();
  for (const Command& command : commands) append_command(*server, command);
  for (std::size_t i = 0; i < commands.size(); ++i) {
    Reply reply = next_reply(*server);
    if (reply->type == REDIS_REPLY_ERROR) throw failure(explained(reply->str));
    take(i, std::move(reply));
  }
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(server));
}

Valkey::Reply Valkey::run(const Command& command) {
  Reply only(nullptr, freeReplyObject);
  run({&command, 1}, [&](std::size_t, Reply reply) { only = std::move(reply); });
  return only;
}

}  // namespace penstock::ops
