// What a DataQueue's Slot and Batch have in common.
#pragma once

#include <memory>
#include <stdexcept>
#include <utility>

namespace penstock::detail {

// Owns a cell of the pool, and hands it back through `give_back`.
template <class Pool, void (Pool::*give_back)(typename Pool::Handle) noexcept>
class Lease {
 public:
  Lease(std::shared_ptr<Pool> pool, typename Pool::Handle cell) noexcept
      : pool_(std::move(pool)), cell_(cell) {}
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&& other) noexcept {
    Lease old(std::move(other));
    std::swap(pool_, old.pool_);
    std::swap(cell_, old.cell_);
    return *this;
  }
  ~Lease() {
    if (pool_) ((*pool_).*give_back)(cell_);
  }

  Pool& pool() const {
    if (!pool_) throw std::logic_error("penstock: this Slot or Batch was moved from or committed");
    return *pool_;
  }
  typename Pool::Cell& cell() const {
    (void)pool();  // throws if the lease is spent
    return *cell_;
  }

  /// Hands the cell back another way.
  void end_with(void (Pool::*other_way)(typename Pool::Handle) noexcept) noexcept {
    ((*std::exchange(pool_, nullptr)).*other_way)(cell_);
  }

 private:
  std::shared_ptr<Pool> pool_;
  typename Pool::Handle cell_;
};

}  // namespace penstock::detail
