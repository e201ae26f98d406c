#include "tests/files/fixture.h"

#include <zlib.h>

namespace forebay::files {

void FilesRig::Zip(const std::string& name) const {
  const std::string bytes = testing::Slurp(In(name));
  gzFile zipped = gzopen(In(name + ".gz").c_str(), "wb1");
  gzwrite(zipped, bytes.data(), bytes.size());
  gzclose(zipped);
  fs::last_write_time(In(name + ".gz"), fs::last_write_time(In(name)));
  fs::remove(In(name));
}

}  // namespace forebay::files
