// What a shared library built with hidden visibility does with its caller's primitives.
#pragma once

#include <penstock/penstock.hpp>

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED [[gnu::visibility("default")]]
#endif

namespace penstock::test {

/// Until `from` is closed. Throws Cancelled.
EXPORTED void pass_on(Queue<int>& from, Queue<int>& to);

}  // namespace penstock::test
