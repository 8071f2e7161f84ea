// Every public header includes this before any other.
#pragma once

// An #error would be followed by hundreds more. A missing file stops the compiler at once.
#if __cplusplus < 202302L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 202302L)
#include "penstock needs C++23: compile with -std=c++23, on GCC 16 or Clang 22 or later"
#endif
