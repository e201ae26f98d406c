// The grammar of the `fleet` commands. Inline, so that only main.cc has to compile CLI11.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/fleet.h"

namespace forebay::cli {

class FleetGrammar {
 public:
  // Adds a command of the group, with --config and --json.
  using Add = std::function<CLI::App&(const std::string& name, const std::string& what,
                                      const std::string& examples, std::function<Status()> action)>;
  using Parse = std::function<Status(const std::vector<std::string>&)>;

  // `whole_number` checks an id.
  FleetGrammar(Common& common, const Add& add, const Parse& parse,
               const CLI::Validator& whole_number)
      : common_(common) {
    add("keygen", "Make a key that signs pushes and commands", "  forebay fleet keygen fleet.key",
        [this] { return MakeFleetKey(common_, arguments_); })
        .add_option("file", arguments_.key_file, "For the private key; it must not exist")
        ->required();

    CLI::App& push = add("push", "Give gateways a file of sources, in place of their own",
                         "  forebay fleet push pumps.toml --key fleet.key --group pumps\n"
                         "  forebay fleet push --withdraw --key fleet.key --to station-7",
                         [this] { return PushToFleet(common_, arguments_); });
    push.add_option("file", arguments_.sources_file, "It has only [sources.NAME] sections");
    push.add_flag("--withdraw", arguments_.withdraw,
                  "Take back their push, so that a less specific one applies");
    push.add_flag("--no-trial", arguments_.no_trial,
                  "The gateways do not go back, whatever it does")
        ->excludes("--withdraw");
    AddSigning(push);

    CLI::App& run =
        add("run", "Leave a command, which each gateway runs once",
            "  forebay fleet run --key fleet.key --to station-7 -- deadletter retry --all\n"
            "  forebay fleet run --key fleet.key --all --expires-in 1h -- check",
            [this, parse] { return RunOnFleet(common_, arguments_, parse); });
    run.add_option("command", arguments_.words,
                   "After --: pause, resume, deadletter retry or drop, partition reset, wal replay "
                   "or drop, check, browse or support-bundle, with its arguments")
        ->required();
    run.add_option("--expires-in", arguments_.expires_in, "A gateway that sees it later skips it")
        ->capture_default_str();
    AddSigning(run);

    CLI::App& cancel = add("cancel", "Delete a command that is waiting",
                           "  forebay fleet cancel 1798740000000 --to station-7",
                           [this] { return CancelOnFleet(common_, arguments_); });
    cancel.add_option("id", arguments_.order_id, "As `fleet run` printed it")
        ->transform(whole_number)
        ->required();
    AddAudience(cancel);

    AddWarehouse(add("ls", "List the gateways, the worst first",
                     "  forebay fleet ls --warehouse 1234abcd5678ef90\n  forebay fleet ls --json",
                     [this] { return ListFleet(common_, arguments_); }));
    CLI::App& results = add("results", "Show what came of pushes and commands",
                            "  forebay fleet results\n"
                            "  forebay fleet results 1798740000000 --to station-7",
                            [this] { return ShowFleetResults(common_, arguments_); });
    results.add_option("id", arguments_.order_id, "Only this order's, with their output")
        ->transform(whole_number);
    results.add_option("--to", arguments_.to, "Only this gateway's")->type_name("NAME");
    AddSince(results, "Only those since then").excludes("id");
    AddWarehouse(results);
    CLI::App& missing = add("missing", "Show events that have no row, and recorded losses",
                            "  forebay fleet missing\n  forebay fleet missing --since 30d",
                            [this] { return ShowFleetMissing(common_, arguments_); });
    AddSince(missing, "Only the losses since then");
    AddWarehouse(missing);
  }

 private:
  void AddSigning(CLI::App& command) {
    command.add_option("--key", arguments_.key_file, "From `forebay fleet keygen`")
        ->type_name("FILE")
        ->required();
    AddAudience(command);
    command.add_flag("-y,--yes", common_.yes, "Do not ask");
  }

  void AddAudience(CLI::App& command) {
    command.add_option("--to", arguments_.to, "For the gateway of this name")->type_name("NAME");
    command.add_option("--group", arguments_.group, "For the gateways of this group")
        ->type_name("NAME")
        ->excludes("--to");
    command.add_flag("--all", arguments_.all, "For every gateway")->excludes("--to", "--group");
  }

  CLI::Option& AddSince(CLI::App& command, const std::string& what) {
    return *command
                .add_option("--since", arguments_.since, what + ": a time with its zone, or an age")
                ->type_name("TIME")
                ->capture_default_str();
  }

  void AddWarehouse(CLI::App& command) {
    command
        .add_option("--warehouse", arguments_.warehouse,
                    "The SQL warehouse to ask. Default: $DATABRICKS_WAREHOUSE_ID")
        ->type_name("ID");
  }

  Common& common_;
  FleetArguments arguments_;
};

}  // namespace forebay::cli
