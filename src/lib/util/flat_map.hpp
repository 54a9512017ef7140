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
    const std::size_t at = place_of(key);
    return keys_[at] == kFree ? nullptr : &values_[at];
  }
  Value* find(std::uint64_t key) { return const_cast<Value*>(std::as_const(*this).find(key)); }

  /// The key must be new.
  Value& add(std::uint64_t key, Value value) {
    if (2 * (size_ + 1) > keys_.size()) rebuild(size_ + 1);
    const std::size_t at = place_of(key);
    keys_[at] = stored(key);
    ++size_;
    return values_[at] = std::move(value);
  }

  template <typename Test>
  void erase_if(Test test) {
    const std::size_t before = size_;
    for (std::size_t at = 0; at < keys_.size(); ++at) {
      if (keys_[at] == kFree || !test(values_[at])) continue;
      keys_[at] = kFree;
      --size_;
    }
    if (size_ != before) rebuild(size_);
  }

  std::size_t size() const { return size_; }

 private:
  static constexpr std::uint64_t kFree = 0;
  static std::uint64_t stored(std::uint64_t key) { return std::max<std::uint64_t>(key, 1); }

  std::size_t place_of(std::uint64_t key) const {
    const std::size_t mask = keys_.size() - 1;
    std::size_t at = stored(key) & mask;
    while (keys_[at] != stored(key) && keys_[at] != kFree) at = (at + 1) & mask;
    return at;
  }

  void rebuild(std::size_t room) {
    FlatMap next;
    next.keys_.resize(std::bit_ceil(2 * room));
    next.values_.resize(next.keys_.size());
    for (std::size_t at = 0; at < keys_.size(); ++at) {
      if (keys_[at] == kFree) continue;
      const std::size_t place = next.place_of(keys_[at]);
      next.keys_[place] = keys_[at];
      next.values_[place] = std::move(values_[at]);
    }
    keys_ = std::move(next.keys_);
    values_ = std::move(next.values_);
  }

  std::vector<std::uint64_t> keys_{kFree};
  std::vector<Value> values_;
  std::size_t size_ = 0;
};

}  // namespace iogate
