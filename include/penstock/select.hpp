// select: waits for several things, and does exactly one of them.
//
//   select(on_pop(urgent, serve), on_pop(normal, serve), on_set(shutdown, leave), 2ms);
//
// Choice      select runs the first listed case that can go ahead. select_fair starts at a random
//             one. Only that case has any effect. Its function runs on the caller's thread, under
//             no lock, and select then returns ok.
// Closing     A queue that is closed, and for a pop empty, is passed over. When all the queues are,
//             select returns closed. A Connector's end_of_epoch is returned without a call.
// Stopping    Any source's cancel or failure is select's. A last argument may be a Wait.
// Sharing     A select counts as a producer or consumer of each queue. It may share them with other
//             selects, plain calls and coroutines, and allocates nothing.
// Lifetime    A case refers to its source and its item, so make it in the call.
#pragma once

#include "detail/language.hpp"  // first

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "connector.hpp"
#include "data_queue.hpp"
#include "detail/access.hpp"
#include "detail/selection.hpp"
#include "queue.hpp"
#include "status.hpp"
#include "wait.hpp"
#include "wait_post.hpp"

namespace penstock {

/// Calls function(T&&).
template <class T, Sharing sharing, class Function>
auto on_pop(Queue<T, sharing>& queue, Function&& function) {
  auto& core = detail::Access::core(queue);
  return detail::make_case(
      core, {&core.ring.out.ready}, [&queue] { return queue.try_pop(); },
      std::forward<Function>(function));
}

template <class T, class Function>
auto on_pop(Connector<T>& connector, std::size_t consumer, Function&& function) {
  auto& core = detail::Access::core(connector);
  return detail::make_case(
      core, core.blocker_of(core.consumer(consumer)),
      [&connector, consumer] { return connector.try_pop(consumer); },
      std::forward<Function>(function));
}

/// Calls function(Batch&&).
template <class T, class Backend, class Function>
auto on_pop(DataQueue<T, Backend>& queue, typename Backend::Stream stream, Function&& function) {
  auto& pool = detail::Access::pool(queue);
  return detail::make_case(
      pool, {&pool.batches()}, [&queue, stream] { return queue.try_pop(stream); },
      std::forward<Function>(function));
}

template <class T, class Backend, class Function>
  requires(!Backend::copies)
auto on_pop(DataQueue<T, Backend>& queue, Function&& function) {
  return on_pop(queue, typename Backend::Stream{}, std::forward<Function>(function));
}

/// Calls function(). The item is untouched unless this case is chosen.
template <class T, Sharing sharing, std::convertible_to<T> Item, class Function>
auto on_push(Queue<T, sharing>& queue, Item&& item, Function&& function) {
  auto& core = detail::Access::core(queue);
  return detail::make_case(
      core, {&core.ring.in.ready},
      [&queue, &item] { return detail::Access::try_emplace(queue, std::forward<Item>(item)); },
      std::forward<Function>(function));
}

/// Calls function().
template <class Function>
auto on_set(WaitPost& post, Function&& function) {
  const detail::Access::Post<WaitPost> source(post);
  const auto attempt = [source] { return source.has_released() ? source.check() : Status::empty; };
  return detail::Case<decltype(source), decltype(attempt), Function, detail::Closes::no>{
      source, source.blocker(), attempt, std::forward<Function>(function)};
}

// The defaults let a Wait in braces follow up to eight cases.
template <detail::AnyCase A, class B = Wait, class C = Wait, class D = Wait, class E = Wait,
          class F = Wait, class G = Wait, class H = Wait, class I = Wait, class... Rest>
[[gnu::always_inline]] inline Status select(A&& a, B&& b = {}, C&& c = {}, D&& d = {}, E&& e = {},
                                            F&& f = {}, G&& g = {}, H&& h = {}, I&& i = {},
                                            Rest&&... rest) {
  return detail::select_among<detail::Order::listed>(std::tie(a, b, c, d, e, f, g, h, i, rest...));
}

template <detail::AnyCase A, class B = Wait, class C = Wait, class D = Wait, class E = Wait,
          class F = Wait, class G = Wait, class H = Wait, class I = Wait, class... Rest>
[[gnu::always_inline]] inline Status select_fair(A&& a, B&& b = {}, C&& c = {}, D&& d = {},
                                                 E&& e = {}, F&& f = {}, G&& g = {}, H&& h = {},
                                                 I&& i = {}, Rest&&... rest) {
  return detail::select_among<detail::Order::random>(std::tie(a, b, c, d, e, f, g, h, i, rest...));
}

}  // namespace penstock
