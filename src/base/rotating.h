#pragma once

#include <memory>
#include <string>

#include "base/mutex.h"

namespace forebay {

// A credential that can be replaced while it is in use: Rotate reaches every copy, on any thread.
template <typename T>
class Rotating {
 public:
  Rotating(T value = {})  // NOLINT(google-explicit-constructor): it stands in for a T
      : cell_(std::make_shared<Cell>()) {
    Rotate(std::move(value));
  }
  // It has no moves, which would leave it without a value.
  Rotating(const Rotating&) = default;
  Rotating& operator=(const Rotating&) = default;

  T get() const {
    const MutexLock lock(cell_->mutex);
    return cell_->value;
  }
  void Rotate(T value) const {
    const MutexLock lock(cell_->mutex);
    cell_->value = std::move(value);
  }

 private:
  struct Cell {
    Mutex mutex;
    T value ABSL_GUARDED_BY(mutex);
  };
  std::shared_ptr<Cell> cell_;
};

using Secret = Rotating<std::string>;

}  // namespace forebay
