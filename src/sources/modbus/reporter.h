// Turns the latest outcome of each tag into the health of the source. The link, each unit and the
// refused tags can be in trouble on their own.
#pragma once

#include <set>
#include <vector>

#include "relay/intake/port.h"
#include "sources/modbus/scanner.h"

namespace forebay::modbus {

class Reporter {
 public:
  // `list` is the scanner's. `address` names the link in messages.
  Reporter(const relay::Port& port, const std::vector<Tag>& list, std::string address)
      : port_(port), tags_(list), address_(std::move(address)), faults_(list.size()) {}

  void Note(const Outcome& outcome);
  // Reports what has changed since the last call.
  void Report(const Status& link_failure);
  // Polling has stopped for this reason, until the next Report.
  void ReportHeld(const Status& cause);

 private:
  void ReportUnits();
  void ReportRefusals();

  const relay::Port port_;
  const std::vector<Tag>& tags_;
  const std::string address_;
  std::vector<Fault> faults_;  // by tag
  std::set<int> units_in_trouble_;
  bool link_is_down_ = false;
  bool changed_ = true;
  bool said_fine_ = false;
};

}  // namespace forebay::modbus
