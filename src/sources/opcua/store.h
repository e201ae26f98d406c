// Puts values into the log, each event with the definitions that it needs, and with the changes to
// the source's memory.
#pragma once

#include "relay/intake/pull_intake.h"
#include "sources/opcua/memory.h"

namespace forebay::opcua {

// The definitions of one connection, which grow as values need them.
class Dictionary {
 public:
  explicit Dictionary(Server& server) : server_(server) {}

  // Forgets the structures, which may have changed with the server's program.
  void Reset(Namespaces namespaces);

  // Asks the server for the structures in the value. It fails only with the connection: a structure
  // that the server does not describe stays bytes.
  Status Learn(const Sample& sample);
  const Definitions& definitions() const { return definitions_; }

 private:
  Server& server_;
  Definitions definitions_;
  std::set<NodeId> asked_;
};

struct TagSample {
  std::size_t slot = 0;  // in Memory::items
  Sample sample;
};

class Store {
 public:
  Store(relay::PullIntake& intake, Memory& memory, const Dictionary& dictionary, std::string run_id)
      : intake_(intake), memory_(memory), dictionary_(dictionary), run_id_(std::move(run_id)) {}

  // The dictionary must have learnt these. There may be none.
  void Offer(const std::vector<TagSample>& samples, bool historical = false);
  // The source's next step waits until its memory, as it is now, is on disk.
  void SyncMemory();

 private:
  relay::PullIntake& intake_;
  Memory& memory_;
  const Dictionary& dictionary_;
  const std::string run_id_;
};

}  // namespace forebay::opcua
