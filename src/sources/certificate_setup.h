// What `init` asks and writes for a source that has a `listen` question, and may need TLS there.
#pragma once

#include "sources/setup.h"

namespace forebay::sources {

// True if other machines can reach the source.
bool IsPublic(const Answers& answers);
// They follow the `listen` question. `secret` is what senders log in with, such as "token".
std::vector<Question> CertificateQuestions(const std::string& secret);
// As Setup::certificate describes it.
std::optional<WantedCertificate> CertificateToMake(const Answers& answers);
// The source's keys for TLS, or for going without.
std::string TlsKeysText(const Answers& answers, const std::string& secret);

}  // namespace forebay::sources
