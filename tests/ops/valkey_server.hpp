// A real valkey-server on loopback, for as long as this lives.
#pragma once

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

#include "ops/cache/stores/valkey.hpp"
#include "ops/io/files.hpp"
#include "support/threads.hpp"

namespace penstock::test {

class ValkeyServer {
 public:
  ValkeyServer() : port_(free_port()), process_(fork()) {
    if (process_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      execlp("valkey-server", "valkey-server", "--bind", "127.0.0.1", "--port", port_.c_str(),
             "--save", "", "--logfile", "/dev/null", nullptr);
      _exit(127);
    }
    await([&] {
      expect(waitpid(process_, nullptr, WNOHANG) == 0, "valkey-server is on PATH, and starts");
      try {
        return !ops::Valkey(url()).url().empty();
      } catch (const std::runtime_error&) {
        return false;
      }
    });
  }
  ValkeyServer(const ValkeyServer&) = delete;
  ValkeyServer& operator=(const ValkeyServer&) = delete;
  ~ValkeyServer() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  std::string url() const { return "valkey://127.0.0.1:" + port_; }

 private:
  static std::string free_port() {
    const ops::Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t length = sizeof address;
    auto* const general = reinterpret_cast<sockaddr*>(&address);
    expect(bind(probe.number, general, length) == 0 &&
               getsockname(probe.number, general, &length) == 0,
           "a port is free");
    return std::to_string(ntohs(address.sin_port));
  }

  std::string port_;
  pid_t process_;
};

}  // namespace penstock::test
