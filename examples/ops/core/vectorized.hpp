// Runs a loop that the compiler has vectorized for the processor at hand.
#pragma once

namespace penstock::ops {

#if defined(__x86_64__) && defined(__GNUC__)
template <class Loop>
[[gnu::target("avx2")]] void with_avx2(const Loop& loop) {
  loop();
}

template <class Loop>
[[gnu::target("avx512bw,avx512vl,avx512vbmi")]] void with_avx512(const Loop& loop) {
  loop();
}
#endif

/// `loop`, and what it calls, must be always_inline.
template <class Loop>
void vectorized(const Loop& loop) {
#if defined(__x86_64__) && defined(__GNUC__)
  if (__builtin_cpu_supports("avx512vbmi")) return with_avx512(loop);
  if (__builtin_cpu_supports("avx2")) return with_avx2(loop);
#endif
  loop();
}

}  // namespace penstock::ops
