// The blocking calls, for coroutines. Penstock has no scheduler, task type or thread of its own.
//
//   Result<T> item = co_await async_pop(queue, post, stop_token);
//
// post        post(job) is yours: it has job(), a small copyable callable, run later on your
//             executor. It is called on any thread, perhaps inside a call on the primitive, and
//             must not throw, block or run the job itself. It is copied if a const copy can be
//             called.
// Resuming    A coroutine is resumed only by such a job, and is not suspended if the call can go
//             ahead. It gets what the blocking call would return or throw.
// Stopping    An await that its token ends returns cancelled, and has taken or given nothing.
// Items       An awaited pop moves its item once more on resuming, when it has left the primitive.
// Sharing     An await counts as a call in flight. It may share a primitive with threads and
//             selects.
// Lifetime    An await refers to its primitive and its item. A suspended coroutine may be destroyed
//             while no other thread calls the primitive or stops the token, unless its job is still
//             to run.
#pragma once

#include "detail/language.hpp"  // first

#include <concepts>
#include <cstddef>
#include <stop_token>
#include <utility>
#include <vector>

#include "connector.hpp"
#include "data_queue.hpp"
#include "detail/access.hpp"
#include "detail/awaiter.hpp"
#include "on_ready.hpp"
#include "queue.hpp"
#include "queue_list.hpp"
#include "task_group.hpp"
#include "wait_post.hpp"

namespace penstock {

template <class Post>
concept Poster = std::invocable<Post&, detail::Suspension::Job>;

/// Awaits call(Wait), which gives its Wait to one blocking call of Penstock's and returns that
/// call's Status or Result. It is repeated until it does not time out, so a timeout must have no
/// effect.
template <std::invocable<Wait> Call, Poster Post>
auto async_call(Call call, Post&& post, std::stop_token token = {}) {
  return detail::Awaiter<Call, detail::HeldPost<Post>>(std::move(call), std::forward<Post>(post),
                                                       std::move(token));
}

template <class T, Sharing sharing, Poster Post>
auto async_pop(Queue<T, sharing>& queue, Post&& post, std::stop_token token = {}) {
  return async_call([&queue](Wait wait) { return queue.pop(std::move(wait)); },
                    std::forward<Post>(post), std::move(token));
}

template <class T, Sharing sharing, std::convertible_to<T> Item, Poster Post>
auto async_push(Queue<T, sharing>& queue, Item&& item, Post&& post, std::stop_token token = {}) {
  return async_call(
      [&queue, &item](Wait wait) {
        return queue.emplace(std::forward<Item>(item), std::move(wait));
      },
      std::forward<Post>(post), std::move(token));
}

template <class T, Sharing sharing, Poster Post>
auto async_pop_any(QueueList<T, sharing>& list, Post&& post, std::stop_token token = {}) {
  return async_call([&list](Wait wait) { return list.pop_any(std::move(wait)); },
                    std::forward<Post>(post), std::move(token));
}

template <Poster Post>
auto async_wait(WaitPost& event, Post&& post, std::stop_token token = {}) {
  return async_call([begun = detail::Access::Post<WaitPost>(event)](
                        const Wait& wait) { return begun.wait(wait); },
                    std::forward<Post>(post), std::move(token));
}

template <class T, Poster Post>
auto async_pop(Connector<T>& connector, std::size_t consumer, Post&& post,
               std::stop_token token = {}) {
  return async_call(
      [&connector, consumer](Wait wait) { return connector.pop(consumer, std::move(wait)); },
      std::forward<Post>(post), std::move(token));
}

template <class T, Poster Post>
auto async_claim(Connector<T>& connector, std::size_t producer, Post&& post,
                 std::stop_token token = {}) {
  return async_call(
      [&connector, producer](Wait wait) { return connector.claim(producer, std::move(wait)); },
      std::forward<Post>(post), std::move(token));
}

template <class T, class Item, Poster Post>
  requires std::same_as<std::remove_cvref_t<Item>, T>
auto async_push(Connector<T>& connector, std::size_t producer, Item&& item, Post&& post,
                std::stop_token token = {}) {
  return async_call(
      [&connector, producer, &item](Wait wait) {
        return connector.push(producer, std::forward<Item>(item), std::move(wait));
      },
      std::forward<Post>(post), std::move(token));
}

template <class T, class Backend, Poster Post>
auto async_pop(DataQueue<T, Backend>& queue, typename Backend::Stream stream, Post&& post,
               std::stop_token token = {}) {
  return async_call([&queue, stream](const Wait& wait) { return queue.pop(stream, wait); },
                    std::forward<Post>(post), std::move(token));
}

template <class T, class Backend, Poster Post>
  requires(!Backend::copies)
auto async_pop(DataQueue<T, Backend>& queue, Post&& post, std::stop_token token = {}) {
  return async_pop(queue, typename Backend::Stream{}, std::forward<Post>(post), std::move(token));
}

/// Only polling can tell when a GPU is done with a slot, so each job then sleeps for up to 0.2 ms.
template <class T, class Backend, Poster Post>
auto async_reserve(DataQueue<T, Backend>& queue, std::vector<std::size_t> sizes, Post&& post,
                   std::stop_token token = {}) {
  return async_call(
      [&queue, sizes = std::move(sizes)](const Wait& wait) { return queue.reserve(sizes, wait); },
      std::forward<Post>(post), std::move(token));
}

template <Poster Post>
auto async_join(TaskGroup& group, Post&& post, std::stop_token token = {}) {
  return async_call([&group](const Wait& wait) { return group.join(wait); },
                    std::forward<Post>(post), std::move(token));
}

}  // namespace penstock
