// In a package, bin/NAME is this program. It starts lib/forebay/NAME with the loader and libraries
// that lie beside it, so that neither the host's versions nor the package's place matter.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

constexpr int kExitCannotStart = 127;

int CannotStart(const std::string& what) {
  std::perror(("forebay: " + what).c_str());
  return kExitCannotStart;
}

// Some libraries load more code by path, and the host's copies of it would not fit them.
void PointLibrariesAt(const std::string& folder) {
  // NOLINTBEGIN(concurrency-mt-unsafe): this program has one thread.
  ::setenv("GCONV_PATH", (folder + "/gconv").c_str(), 1);
  ::setenv("SASL_PATH", (folder + "/sasl2").c_str(), 1);
  ::setenv("FOREBAY_ZONEINFO", (folder + "/zoneinfo").c_str(), 1);
  // The host's settings for its own OpenSSL may name providers.
  ::setenv("OPENSSL_CONF", "/dev/null", 1);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only for want of memory.
int main(int argc, char** argv) {
  std::array<char, PATH_MAX> link{};
  if (::readlink("/proc/self/exe", link.data(), link.size() - 1) < 0)
    return CannotStart("/proc must be mounted");
  const std::string self = link.data();
  std::string name = self.substr(self.rfind('/') + 1);
  const std::string bin = self.substr(0, self.rfind('/'));
  const std::string folder = bin.substr(0, bin.rfind('/')) + "/lib/forebay";

  // By its descriptor, the folder can be named in a list of paths even if its own has a colon, and
  // it stays within reach when the relay becomes the log's owner.
  const int descriptor = ::open(folder.c_str(), O_PATH | O_DIRECTORY);
  if (descriptor < 0) return CannotStart("keep bin and lib together; cannot open " + folder);
  PointLibrariesAt("/proc/self/fd/" + std::to_string(descriptor));
  // A relay runs the commands that it gets from afar through this program.
  ::setenv("FOREBAY_LAUNCHER", self.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread

  std::string option = "--library-path";
  std::string beside_the_program = "$ORIGIN";
  std::string program = folder + "/" + name;
  std::vector<char*> arguments = {name.data(), option.data(), beside_the_program.data(),
                                  program.data()};
  if (argc > 1) arguments.insert(arguments.end(), argv + 1, argv + argc);
  arguments.push_back(nullptr);
  ::execv((folder + "/ld.so").c_str(), arguments.data());
  return CannotStart("cannot start " + folder + "/ld.so");
}
