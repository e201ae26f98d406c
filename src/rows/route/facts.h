#pragma once

#include <optional>
#include <string>

#include "rows/envelope.h"

namespace forebay::rows {

// Gives the values of the columns around one record.
class Facts {
 public:
  // `envelope` must have `event` open. All must outlive it.
  Facts(const storage::Origin& origin, const storage::Event& event, Envelope& envelope,
        std::optional<Body> body, std::int64_t record = 0)
      : origin_(origin), event_(event), envelope_(envelope), body_(body), record_(record) {}

  // Text lasts until the next call.
  Result<Scalar> Get(const config::EnvelopeColumn& column);

 private:
  bool BodyIsText();

  const storage::Origin& origin_;
  const storage::Event& event_;
  Envelope& envelope_;
  const std::optional<Body> body_;
  const std::int64_t record_;
  std::optional<bool> body_is_text_;
  std::string base64_;
};

}  // namespace forebay::rows
