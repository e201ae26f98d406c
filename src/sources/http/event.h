// How the log holds an event of this kind.
#pragma once

#include <string>
#include <vector>

#include "base/buffer.h"
#include "rows/envelope.h"

namespace forebay::http {

struct HttpEvent {
  std::string_view run_id;  // differs between any two runs, on any box
  std::string_view content_type;
  std::string_view body;
  std::vector<std::pair<std::string, std::string>> details;  // by the keys of details.h
};

std::string Encode(const HttpEvent& event);
// The result points into `stored` or `scratch`.
Result<HttpEvent> Decode(std::string_view stored, Buffer& scratch);

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& shape);

}  // namespace forebay::http
