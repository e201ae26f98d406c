// Reads times that are written in one fixed way, such as "%m/%d/%y %I:%M %p".
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time_text.h"

namespace forebay {

class TimePattern {
 public:
  // `text` is for strptime, with %f for the fraction of a second. It fails for a pattern that could
  // read a wrong time, such as one with no year.
  static Result<TimePattern> Parse(const std::string& text);

  // Nothing unless all of `text` fits the pattern and is a real time.
  std::optional<WrittenTime> Read(std::string_view text) const;
  const std::string& text() const { return text_; }

 private:
  bool Has(std::string_view any_of) const {
    return fields_.find_first_of(any_of) != std::string::npos;
  }
  // Takes the digits of %f out of `text`, and gives them in microseconds.
  std::optional<std::int64_t> TakeFraction(std::string& text) const;

  std::string text_;
  std::string fields_;  // their letters
  std::string without_fraction_;
  std::string before_fraction_;
  bool packed_ = false;  // two numbers have nothing between them
};

}  // namespace forebay
