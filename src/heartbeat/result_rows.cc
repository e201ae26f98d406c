#include "heartbeat/json_rows.h"
#include "heartbeat/outbox.h"

namespace forebay::heartbeat {

const char* const kResultColumns =
    "struct<gateway_name: string, reported_at: timestamp, order_id: bigint, order_for: string, "
    "order_text: string, outcome: string, exit_status: int, output: string, "
    "output_is_cut: boolean, result_number: bigint>";

namespace {

class ResultsOutbox final : public Outbox {
 public:
  ResultsOutbox(std::string gateway_name, remote::ControlStore& store)
      : gateway_name_(std::move(gateway_name)), store_(store) {}

  Result<std::vector<std::string>> Next(std::int64_t max_bytes) override {
    std::vector<std::string> texts;
    const std::shared_ptr<const remote::ControlState> state = store_.state();
    for (const remote::Outcome& outcome : state->unsent) {
      Json row = {{"gateway_name", gateway_name_},    {"reported_at", outcome.at_us},
                  {"order_id", outcome.order_id},     {"order_for", outcome.address},
                  {"order_text", outcome.order_text}, {"outcome", outcome.outcome},
                  {"output", outcome.output},         {"output_is_cut", outcome.output_is_cut},
                  {"result_number", outcome.number}};
      if (outcome.exit_status) row["exit_status"] = *outcome.exit_status;
      given_through_ = outcome.number;
      max_bytes -= std::ssize(texts.emplace_back(Dump(row)));
      if (max_bytes <= 0) break;
    }
    return texts;
  }

  void OnAcked() override {
    // If this cannot be saved, a restart sends them again.
    store_
        .Update([this](remote::ControlState& state) {
          std::erase_if(state.unsent, [this](const remote::Outcome& one) {
            return one.number <= given_through_;
          });
        })
        .IgnoreError();
  }

 private:
  const std::string gateway_name_;
  remote::ControlStore& store_;
  std::int64_t given_through_ = 0;
};

}  // namespace

std::unique_ptr<Outbox> MakeResultsOutbox(const std::string& gateway_name,
                                          remote::ControlStore& store) {
  return std::make_unique<ResultsOutbox>(gateway_name, store);
}

}  // namespace forebay::heartbeat
