// What `forebay init` needs to know. Each question is a flag too.
#pragma once

#include <string>
#include <vector>

#include "sources/setup.h"

namespace forebay::cli {

struct Question : sources::Question {
  std::string type;  // of the sources that it is for; empty for all
};

// In the order in which they are asked. Two types may have the same flag.
const std::vector<Question>& InitQuestions();
// Empty unless the address has the workspace's id.
std::string ZerobusEndpointFor(const std::string& workspace_url, const std::string& region);
// Of the type that the answers name. It has nothing to add if there is no such type.
const sources::Setup& SetupFor(const sources::Answers& answers);
std::optional<sources::WantedCertificate> CertificateFor(const sources::Answers& answers);
// True if the type of source has fixed columns, and so takes no mapping and no charset.
bool HasOwnFormat(const sources::Answers& answers);

// False for `--type none`, where the sources are to come by a push.
bool HasSource(const sources::Answers& answers);

}  // namespace forebay::cli
