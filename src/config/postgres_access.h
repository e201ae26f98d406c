// Decides how a Postgres server must prove who it is before it gets the password.
#pragma once

#include <map>
#include <string>

#include "base/status.h"

namespace forebay::config {

using PostgresParameters = std::map<std::string, std::string>;  // libpq's connection keywords

// True if every host and hostaddr in them is loopback or a socket's folder.
bool StaysOnThisMachine(const PostgresParameters& parameters);

// Has libpq verify the certificate and name of any server beyond this machine, unless
// `allow_plaintext`. libpq takes what is not set here from PG* variables and service files, so it
// sets every keyword that could undo this. Fails if the parameters ask to do without TLS.
Status RequireVerifiedServer(PostgresParameters& parameters, bool allow_plaintext);

}  // namespace forebay::config
