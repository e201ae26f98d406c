#include "sources/modbus/source.h"

#include "relay/timekeeper.h"
#include "sources/modbus/line.h"

namespace forebay::modbus {
namespace {

class ModbusSource final : public relay::Source {
 public:
  ModbusSource(std::shared_ptr<Line> line, const std::function<std::unique_ptr<Poller>(Bus&)>& make)
      : line_(std::move(line)) {
    line_->Add(make, stopping_);
  }
  ~ModbusSource() override { line_->Remove(stopping_); }

  void Wake() override { line_->Wake(); }
  void StopIntake() override {
    stopping_ = true;
    line_->Wake();
  }

 private:
  const std::shared_ptr<Line> line_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  const auto& options = source.as<Options>();
  ASSIGN_OR_RETURN(const std::string memo, Poller::LoadMemo(services.port));
  ASSIGN_OR_RETURN(auto line, Line::For(options.endpoint));
  const std::string boot_id = relay::TimeSourcesOfThisMachine(nullptr).boot_id;
  return std::make_unique<ModbusSource>(std::move(line), [&](Bus& bus) {
    return std::make_unique<Poller>(services.port, options, TagsOf(source.rows.splitting.options),
                                    bus, boot_id, memo);
  });
}

}  // namespace forebay::modbus
