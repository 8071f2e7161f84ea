// Every public header includes this before any other.
#pragma once

// An #error would be followed by hundreds more. A missing file stops the compiler at once.
#if __cplusplus < 202002L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#include "penstock needs C++20: compile with -std=c++20 or later"
#endif
