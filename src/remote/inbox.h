// A gateway's side of the control folder. It only reads. For one thread.
#pragma once

#include <map>

#include "remote/order.h"
#include "remote/state.h"
#include "remote/volume.h"

namespace forebay::remote {

class Inbox {
 public:
  struct News {
    std::vector<Order> commands;  // that have not run, oldest first
    Status doubt;                 // about a file that looks like a newer order, but is not taken
  };

  // At an address that is new to the store, it skips the commands from before this moment. They
  // were not meant for this gateway, or have run on a disk that this one has replaced.
  Inbox(const config::Gateway& gateway, ControlStore& store) : gateway_(gateway), store_(store) {}

  // Puts the newest push for each of the gateway's addresses into the store, all at once. It takes
  // only what one of the gateway's keys has signed, and what is newer than all that it has had at
  // that address. A file that has gone from the folder changes nothing.
  Result<News> Look(Volume& volume);
  // Of all the files that it has taken.
  std::int64_t bytes_of_orders() const { return bytes_of_orders_; }

 private:
  struct Found {
    Order order;  // without its content
    std::int64_t bytes = 0;
    std::string identity;  // changes if the file is replaced
  };
  // What one Look has gathered.
  struct Round {
    std::vector<Order> pushes;
    std::vector<Outcome> refusals;
    std::map<std::string, Status> refused;
    News news;
    int downloads = 0;
    std::int64_t refused_bytes = 0;
  };

  // Oldest first.
  Result<std::vector<Found>> List(Volume& volume, const std::vector<std::string>& addresses) const;
  // Nothing if the file is refused, has gone, or has to wait for the next look.
  Result<std::optional<Order>> Fetch(Volume& volume, const Found& found, Round& round);
  // Returns the version past which commands run, by address.
  std::map<std::string, std::int64_t> SkipOldCommands(const std::vector<std::string>& addresses,
                                                      const std::vector<Found>& all,
                                                      std::int64_t now_ms, Round& round) const;

  const config::Gateway gateway_;
  ControlStore& store_;
  const Instant started_at_ = Now();
  std::int64_t bytes_of_orders_ = 0;
  std::map<std::string, Status> refused_;  // by identity, so that each is downloaded once
};

// How a result and a message name an order.
std::string DescribeOrder(const Order& order);

}  // namespace forebay::remote
