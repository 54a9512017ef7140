#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace iogate {

/// A map whose lookup costs about one cache miss, where std::unordered_map's costs three. Keys must
/// be well-spread hashes. Adding or erasing moves the values.
template <typename Value>
class FlatMap {
 public:
  const Value* find(std::uint64_t key) const {
    const Slot& slot = slots_[place_of(key)];
    return slot.key == kFree ? nullptr : &slot.value;
  }
  Value* find(std::uint64_t key) { return const_cast<Value*>(std::as_const(*this).find(key)); }
  /// Starts the memory access that find() will need.
  void prefetch(std::uint64_t key) const { __builtin_prefetch(&slots_[key & (slots_.size() - 1)]); }

  /// The key must be new.
  Value& add(std::uint64_t key, Value value) {
    if (2 * (size_ + 1) > slots_.size()) rebuild(size_ + 1);
    ++size_;
    return (slots_[place_of(key)] = {stored(key), std::move(value)}).value;
  }

  /// Adds a default value if the key is new.
  Value& operator[](std::uint64_t key) {
    Value* found = find(key);
    return found != nullptr ? *found : add(key, {});
  }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.key != kFree) visit(slot.value);
    }
  }

  template <typename Test>
  void erase_if(Test test) {
    const std::size_t before = size_;
    for (Slot& slot : slots_) {
      if (slot.key == kFree || !test(slot.value)) continue;
      slot.key = kFree;
      --size_;
    }
    if (size_ != before) rebuild(size_);
  }

  std::size_t size() const { return size_; }

 private:
  static constexpr std::uint64_t kFree = 0;
  struct Slot {
    std::uint64_t key = kFree;
    Value value{};
  };

  static std::uint64_t stored(std::uint64_t key) { return std::max<std::uint64_t>(key, 1); }

  std::size_t place_of(std::uint64_t key) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = stored(key) & mask;
    while (slots_[at].key != stored(key) && slots_[at].key != kFree) at = (at + 1) & mask;
    return at;
  }

  void rebuild(std::size_t room) {
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(std::bit_ceil(2 * room)))) {
      if (slot.key != kFree) slots_[place_of(slot.key)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_{1};
  std::size_t size_ = 0;
};

}  // namespace iogate
