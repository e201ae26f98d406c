#include "net/roots.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <cstdlib>
#include <filesystem>

namespace forebay::net {
namespace {

constexpr std::array kUsualBundles = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Yocto and Alpine
    "/etc/pki/tls/certs/ca-bundle.crt",                   // Red Hat
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // what that links to
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem"};

bool HasContent(const char* path) {
  std::error_code error;
  return std::filesystem::file_size(path, error) > 0 && !error;
}

Status LoadBundle(const std::string& path, SSL_CTX* context) {
  if (SSL_CTX_load_verify_file(context, path.c_str()) == 1) return Ok();
  ERR_clear_error();
  return Fail(Code::kFailedPrecondition,
              "cannot load certificates from {}; it must be a readable PEM file", path);
}

}  // namespace

Result<std::string> FindSystemBundle() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes it.
  if (const char* named = std::getenv("SSL_CERT_FILE"); named != nullptr && *named != '\0') {
    if (HasContent(named)) return named;
    return Fail(Code::kFailedPrecondition,
                "there is no CA bundle at {}, so no server is trusted; correct SSL_CERT_FILE",
                named);
  }
  for (const char* path : kUsualBundles) {
    if (HasContent(path)) return path;
  }
  return Fail(Code::kFailedPrecondition,
              "this machine has no CA bundle, so no server is trusted; install ca-certificates, or "
              "name a bundle in SSL_CERT_FILE");
}

Status LoadRoots(const Route& route, SSL_CTX* context) {
  if (!route.ca_file.empty()) {
    RETURN_IF_ERROR(LoadBundle(route.ca_file, context));
    if (!route.system_roots_too) return Ok();
  }
  SSL_CTX_set_default_verify_dir(context);  // SSL_CERT_DIR
  const Result<std::string> bundle = FindSystemBundle();
  if (bundle.ok()) return LoadBundle(*bundle, context);
  return route.ca_file.empty() ? bundle.status() : Ok();
}

}  // namespace forebay::net
