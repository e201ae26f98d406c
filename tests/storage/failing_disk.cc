#include "tests/storage/failing_disk.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <fstream>
#include <limits>
#include <map>
#include <mutex>
#include <random>

#include "storage/salvage/salvage.h"
#include "tests/support/basics.h"

namespace forebay::testing {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

struct FailingDisk::Model {
  struct File {
    std::string current;
    std::string synced;
    std::size_t lost_from = 0;  // these bytes were dirty when a sync failed
    std::size_t lost_until = 0;
  };
  using Names = std::map<std::string, std::shared_ptr<File>>;

  std::filesystem::path folder;
  std::mutex mutex;
  std::vector<Names> history;  // from the last sync of the folder to now
  std::shared_ptr<File> last_written;
  std::int64_t calls_left = std::numeric_limits<std::int64_t>::max();
  std::int64_t quota = std::int64_t{1} << 40;
  bool fail_next_sync = false;
  bool left_rubbish = false;  // in some torn write

  void Load() {
    history = {{}};
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      const std::string content = file.is_regular_file() ? Slurp(file.path()) : "";
      history.back()[file.path()] = std::make_shared<File>(File{content, content});
    }
  }

  std::int64_t Used() const {
    std::int64_t used = 0;
    for (const auto& [name, file] : history.back()) used += std::ssize(file->current);
    return used;
  }

  Names& Rename() { return history.emplace_back(Names(history.back())); }

  IOStatus Change(const std::function<IOStatus()>& change) {
    const std::scoped_lock lock(mutex);
    return --calls_left < 0 ? IOStatus::IOError("the power is off") : change();
  }

  IOStatus Write(const std::shared_ptr<File>& file, std::size_t at, const Slice& data,
                 const std::function<IOStatus()>& really) {
    return Change([&] {
      const auto growth = static_cast<std::int64_t>(at + data.size()) - std::ssize(file->current);
      if (growth > 0 && Used() + growth > quota) return IOStatus::NoSpace("the volume is full");
      file->current.replace(at, data.size(), data.data(), data.size());
      last_written = file;
      return really();
    });
  }

  IOStatus Sync(File& file) {
    return Change([&] {
      if (std::exchange(fail_next_sync, false)) {
        file.lost_from = file.synced.size();
        file.lost_until = file.current.size();
        return IOStatus::IOError("the sync failed");
      }
      file.synced = file.current;
      for (std::size_t i = file.lost_from; i < file.lost_until; ++i) file.synced[i] = 0;
      return IOStatus::OK();
    });
  }
};

namespace {

using Model = FailingDisk::Model;

class Appending final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  Appending(std::unique_ptr<rocksdb::FSWritableFile> real, Model& model,
            std::shared_ptr<Model::File> file)
      : FSWritableFileOwnerWrapper(std::move(real)), model_(model), file_(std::move(file)) {}

  IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    return model_.Write(file_, file_->current.size(), data,
                        [&] { return target()->Append(data, options, debug); });
  }
  IOStatus Append(const Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*unused*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return model_.Sync(*file_); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return model_.Sync(*file_); }

 private:
  Model& model_;
  const std::shared_ptr<Model::File> file_;
};

class Overwriting final : public rocksdb::FSRandomRWFileOwnerWrapper {
 public:
  Overwriting(std::unique_ptr<rocksdb::FSRandomRWFile> real, Model& model,
              std::shared_ptr<Model::File> file)
      : FSRandomRWFileOwnerWrapper(std::move(real)), model_(model), file_(std::move(file)) {}

  IOStatus Write(std::uint64_t at, const Slice& data, const IOOptions& options,
                 IODebugContext* debug) override {
    return model_.Write(file_, at, data, [&] { return target()->Write(at, data, options, debug); });
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return model_.Sync(*file_); }

 private:
  Model& model_;
  const std::shared_ptr<Model::File> file_;
};

class Folder final : public rocksdb::FSDirectory {
 public:
  explicit Folder(Model& model) : model_(model) {}

  IOStatus Fsync(const IOOptions&, IODebugContext*) override {
    return model_.Change([this] {
      model_.history.erase(model_.history.begin(), model_.history.end() - 1);
      return IOStatus::OK();
    });
  }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

 private:
  Model& model_;
};

class FileSystem final : public rocksdb::FileSystemWrapper {
 public:
  explicit FileSystem(Model& model) : FileSystemWrapper(Default()), model_(model) {}
  const char* Name() const override { return "FailingDisk"; }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* result,
                           IODebugContext* debug) override {
    return model_.Change([&] {
      IOStatus status = target()->NewWritableFile(name, options, result, debug);
      const auto file = model_.Rename()[name] = std::make_shared<Model::File>();
      if (status.ok()) *result = std::make_unique<Appending>(std::move(*result), model_, file);
      return status;
    });
  }
  IOStatus NewRandomRWFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSRandomRWFile>* result,
                           IODebugContext* debug) override {
    return model_.Change([&] {
      IOStatus status = target()->NewRandomRWFile(name, options, result, debug);
      if (!status.ok()) return status;
      *result =
          std::make_unique<Overwriting>(std::move(*result), model_, model_.history.back().at(name));
      return status;
    });
  }
  IOStatus NewDirectory(const std::string&, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* result, IODebugContext*) override {
    *result = std::make_unique<Folder>(model_);
    return IOStatus::OK();
  }
  IOStatus DeleteFile(const std::string& name, const IOOptions& options,
                      IODebugContext* debug) override {
    return model_.Change([&] {
      model_.Rename().erase(std::filesystem::path(name).lexically_normal());
      return target()->DeleteFile(name, options, debug);
    });
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return model_.Change([&] {
      Model::Names& names = model_.Rename();
      if (auto moved = names.extract(from)) names[to] = moved.mapped();
      return target()->RenameFile(from, to, options, debug);
    });
  }
  IOStatus GetFreeSpace(const std::string&, const IOOptions&, std::uint64_t* free,
                        IODebugContext*) override {
    const std::scoped_lock lock(model_.mutex);
    *free = std::max<std::int64_t>(0, model_.quota - model_.Used());
    return IOStatus::OK();
  }

 private:
  Model& model_;
};

// A part of the new bytes, then rubbish as far as the file had grown.
std::string Tear(const Model::File& file, std::mt19937_64& random, bool& left_rubbish) {
  std::string content = file.synced;
  const auto [differs, unused] = std::ranges::mismatch(file.current, file.synced);
  const std::size_t from = differs - file.current.begin();
  const std::size_t whole = random() % (file.current.size() - from + 1);
  const std::size_t rubbish = random() % (file.current.size() - from - whole + 1) * (random() % 2);
  left_rubbish |= rubbish > 0;
  return content.replace(from, whole + rubbish,
                         file.current.substr(from, whole) + RandomBytes(rubbish, random()));
}

}  // namespace

FailingDisk::FailingDisk(std::filesystem::path folder)
    : model_(new Model{std::move(folder)}),
      env_(rocksdb::NewCompositeEnv(std::make_shared<FileSystem>(*model_))) {
  model_->Load();
}

FailingDisk::~FailingDisk() = default;

rocksdb::Env* FailingDisk::env() { return env_.get(); }

void FailingDisk::CutPowerAfter(std::int64_t calls) {
  const std::scoped_lock lock(model_->mutex);
  model_->calls_left = calls;
}

bool FailingDisk::power_is_cut() const {
  const std::scoped_lock lock(model_->mutex);
  return model_->calls_left < 0;
}

void FailingDisk::Reboot(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::filesystem::remove_all(model_->folder);
  std::filesystem::create_directory(model_->folder);
  for (const auto& [name, file] : model_->history[random() % model_->history.size() * (seed % 2)]) {
    std::ofstream(name, std::ios::binary)
        << (file == model_->last_written ? Tear(*file, random, model_->left_rubbish)
                                         : file->synced);
  }
  model_->Load();
  CutPowerAfter(std::numeric_limits<std::int64_t>::max());
}

bool FailingDisk::SalvageIfTornIntoRubbish(const Status& opened, std::int64_t max_size) {
  const auto damage = storage::DamageOf(opened);
  if (!damage || !model_->left_rubbish ||
      CountOf(Message(opened), "MANIFEST-") + CountOf(Message(opened), "a record that is wrong") ==
          0)
    return false;
  FailingDisk quick(model_->folder);
  EXPECT_THAT(Must(storage::Salvage({model_->folder, max_size, false, quick.env()},
                                    storage::Keep::kWhatIsDamaged))
                  .missing,
              IsEmpty());
  std::filesystem::remove_all(model_->folder / storage::kDamagedFolder);
  model_->Load();
  return true;
}

void FailingDisk::SetQuota(std::int64_t bytes) {
  const std::scoped_lock lock(model_->mutex);
  model_->quota = bytes;
}

std::int64_t FailingDisk::used() const {
  const std::scoped_lock lock(model_->mutex);
  return model_->Used();
}

void FailingDisk::FailNextSync() {
  const std::scoped_lock lock(model_->mutex);
  model_->fail_next_sync = true;
}

}  // namespace forebay::testing
