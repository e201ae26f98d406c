#include "sources/files/source.h"

#include "base/crypto.h"
#include "base/watched_thread.h"
#include "base/worker.h"
#include "sources/files/follower.h"
#include "sources/files/local_file_system.h"

namespace forebay::files {
namespace {

// Gives a Follower its thread and the real files.
class FilesSource final : public relay::Source {
 public:
  FilesSource(const relay::Port& port, const config::Source& source, Tracks tracks)
      : io_([this](Duration /*waited*/) { return KeepWaiting(); }),
        files_(MakeLocalFileSystem(io_)),
        follower_(port, source, *files_, std::move(tracks), RandomUuid()),
        watch_(port.WatchForSilence("a folder or file of `paths` has not answered",
                                    io_.waiting_since())),
        thread_([this] { Run(); }) {}
  ~FilesSource() override { StopIntake(); }

  void Wake() override { wake_.Notify(); }
  // A file that is stored and not yet removed is removed at the next start.
  void StopIntake() override {
    follower_.Stop();
    stopping_ = true;
    io_.GiveUp();
    wake_.Notify();
  }

 private:
  // A share that hangs is no reason for the watchdog to restart the other sources.
  bool KeepWaiting() {
    watched_->CheckIn();
    return true;
  }

  void Run() {
    WatchedThread watched("files");
    watched_ = &watched;
    while (!stopping_) {
      watched.CheckIn();
      const Instant next = follower_.Step();
      watched.CheckIn(next);
      wake_.WaitUntil(next);
    }
  }

  IoThread io_;
  const std::unique_ptr<FileSystem> files_;
  Follower follower_;
  Signal wake_;
  std::atomic<bool> stopping_ = false;
  WatchedThread* watched_ = nullptr;
  const Health::Watch watch_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  ASSIGN_OR_RETURN(Tracks tracks,
                   Tracks::Load(services.port.state(), source.as<Options>().paths_as_written));
  return std::make_unique<FilesSource>(services.port, source, std::move(tracks));
}

// What is known of the folders is loaded only for the same `paths`.
bool Continues(const config::Source& source, const relay::SourceState& state) {
  Result<Tracks> tracks = Tracks::Load(state, source.as<Options>().paths_as_written);
  return tracks.ok() && tracks->folders() != Tracks::Folders();
}

}  // namespace forebay::files
