// The command line's grammar and exit codes.
#include <grpc/support/log.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "cli/commands.h"

namespace forebay::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "forebay " FOREBAY_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "Examples:\n"
        "  forebay check --offline           find the mistakes in forebay.toml\n"
        "  forebay sql telemetry             print the table and grants to create\n"
        "  forebay run -c site.toml          relay until SIGTERM\n"
        "  forebay send telemetry --count 5  put test events into a source\n"
        "  forebay wal ls                    see what is waiting in the log\n\n"
        "Exit status: 0 success, 1 failure, 2 a wrong call or config.");
    AddRun();
    AddConfigCommands();
    AddSend();
    AddWal();
    AddDeadLetters();
    AddPartition();
  }

  int Execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (argc == 1) std::cerr << app_.help() << '\n';
      return app_.exit(error) == 0 ? 0 : kWrongCall;
    }
    const Status status = chosen_();
    if (status.ok() || status.code() == Code::kCancelled) return 0;
    if (!status.message().empty()) std::cerr << status.message() << '\n';
    return status.code() == Code::kInvalidArgument ? kWrongCall : kFailure;
  }

 private:
  CLI::App& Add(CLI::App& parent, const std::string& name, const std::string& what,
                const std::string& examples, const std::function<Status()>& action) {
    CLI::App& command = *parent.add_subcommand(name, what);
    command.footer("Examples:\n" + examples);
    command
        .add_option("-c,--config", common_.config_file,
                    "Default: forebay.toml, then /etc/forebay/forebay.toml")
        ->type_name("FILE");
    command.callback([this, action] { chosen_ = action; });
    return command;
  }

  void AddJson(CLI::App& command) { command.add_flag("--json", common_.json, "Print JSON Lines"); }

  // For a command that needs only the log.
  CLI::App& AddLogCommand(CLI::App& parent, const std::string& name, const std::string& what,
                          const std::string& examples, const std::function<Status()>& action) {
    CLI::App& command = Add(parent, name, what, examples, action);
    command.add_option("--wal", common_.wal_folder, "The log's folder, instead of a config")
        ->type_name("DIR")
        ->excludes("--config");
    AddJson(command);
    return command;
  }

  CLI::App& AddGroup(const std::string& name, const std::string& what) {
    return *app_.add_subcommand(name, what)->require_subcommand(1)->footer("");
  }

  void AddRun() {
    CLI::App& run = Add(app_, "run", "Relay events until SIGTERM or Ctrl-C",
                        "  forebay run\n  forebay run -c site.toml --log-format json",
                        [this] { return Run(common_, run_); });
    run.add_option("--log-format", run_.log_format, "How to log on standard error")
        ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case))
        ->capture_default_str();
    run.add_flag("--json", common_.json, "The same as --log-format json");
    run.add_option("--stop-timeout", run_.stop_timeout_s, "Seconds to wait for acks when stopping")
        ->check(CLI::Range(0, 3600))
        ->capture_default_str();
  }

  void AddConfigCommands() {
    CLI::App& check = Add(app_, "check", "Report every mistake in the config",
                          "  forebay check --offline", [this] { return CheckOffline(common_); });
    check.add_flag("--offline")->description("Connect to nothing")->required();
    AddJson(check);

    CLI::App& sql = Add(app_, "sql", "Print the SQL that creates a source's table and grants",
                        "  forebay sql telemetry > table.sql\n  forebay sql telemetry --view",
                        [this] { return PrintSql(common_, source_, view_); });
    sql.add_option("source", source_, "A source's name in the config")->required();
    sql.add_flag("--view", view_, "Print a view that leaves out repeated rows instead");
  }

  void AddSend() {
    CLI::App& send = Add(app_, "send", "Put test events into a source",
                         "  forebay send telemetry --count 100\n"
                         "  forebay send telemetry --file events.jsonl\n"
                         "  echo '{\"reading\": 1}' | forebay send telemetry "
                         "--connection-string '${SEND_KEY}'",
                         [this] { return Send(common_, send_); });
    send.add_option("source", send_.source, "A source's name in the config")->required();
    send.add_option("-n,--count", send_.count, "Send so many made-up readings")
        ->check(CLI::Range(std::int64_t{1}, std::int64_t{1'000'000'000}));
    send.add_option("-f,--file", send_.file, "Send each line as an event; default: standard input")
        ->excludes("--count");
    send.add_option("--connection-string", send_.connection_string,
                    "A credential that may send; ${NAME} and ${file:PATH} are filled in. Default: "
                    "FOREBAY_SEND_CONNECTION_STRING");
    send.add_option("--partition", send_.partition, "Event Hubs: send to this partition");
    send.add_option("--partition-key", send_.partition_key, "Event Hubs: route by this key")
        ->excludes("--partition");
    AddJson(send);
  }

  void AddWal() {
    CLI::App& wal = AddGroup("wal", "Look inside the log, with the relay running or stopped");
    AddLogCommand(wal, "ls", "List each partition's positions and backlog",
                  "  forebay wal ls\n  forebay wal ls --wal /var/lib/forebay --json",
                  [this] { return ListLog(common_); });
    AddLogCommand(wal, "verify", "Read all of the log, and name what is damaged",
                  "  forebay wal verify", [this] { return VerifyLog(common_); });
    AddYes(AddLogCommand(wal, "salvage", "Rebuild a stopped log, and keep the original",
                         "  forebay wal salvage", [this] { return SalvageLog(common_); }));
  }

  void AddPartition() {
    CLI::App& reset = Add(AddGroup("partition", "Move a hub's partitions"), "reset",
                          "Read from another position; the backlog is kept",
                          "  forebay partition reset telemetry 3 --to earliest\n"
                          "  forebay partition reset telemetry --all --to latest --yes",
                          [this] { return ResetPartitions(common_, reset_); });
    reset.add_option("source", reset_.source, "A source's name in the config")->required();
    reset.add_option("partition", reset_.partition, "Its id");
    reset.add_flag("--all", reset_.all, "Every partition");
    reset.add_option("--to", reset_.to, "earliest, latest, or the next sequence number to read")
        ->required();
    AddYes(reset);
    AddJson(reset);
  }

  void AddYes(CLI::App& command) { command.add_flag("-y,--yes", common_.yes, "Do not ask"); }

  void AddDeadLetters() {
    CLI::App& group = AddGroup("deadletter", "Deal with events that could not become rows");
    const auto add = [&](const std::string& name, const std::string& what, const auto& action,
                         const std::string& first, const std::string& second) -> CLI::App& {
      CLI::App& command =
          AddLogCommand(group, name, what,
                        fmt::format("  forebay deadletter {0}{1}\n  forebay deadletter {0}{2}",
                                    name, first, second),
                        [this, action] { return action(common_, letters_); });
      command.add_option("--source", letters_.source, "Only this source's");
      if (name == "ls") return command;
      auto* ids = command.add_option("ids", letters_.ids, "As `ls` prints them");
      command.add_flag("--all", letters_.all, "Every one")->excludes(ids);
      return command;
    };
    add("ls", "List them, with their reasons", &ListDeadLetters, "", " --source telemetry --json");
    add("show", "Print them in full", &ShowDeadLetters, " 1:42", " --all --json");
    AddYes(add("retry", "Send them again, after a fix", &RetryDeadLetters, " 1:42", " --all"));
    AddYes(add("drop", "Delete them for good", &DropDeadLetters, " 1:42", " --all --yes"));
  }

  CLI::App app_{"Forebay relays events into Databricks through a durable local log.", "forebay"};
  std::function<Status()> chosen_;
  Common common_;
  RunArguments run_;
  SendArguments send_;
  LetterChoice letters_;
  ResetArguments reset_;
  std::string source_;
  bool view_ = false;
};

}  // namespace
}  // namespace forebay::cli

int main(int argc, char** argv) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  // gRPC would log every retry, in its own format, and quote what servers say.
  gpr_set_log_function([](gpr_log_func_args* /*line*/) {});
  try {
    return forebay::cli::CommandLine().Execute(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "forebay: " << error.what() << '\n';
    return forebay::cli::kFailure;
  }
}
