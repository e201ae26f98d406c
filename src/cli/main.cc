// The command line's grammar and exit codes.
#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "base/text.h"
#include "base/worker.h"
#include "cli/commands.h"
#include "cli/fleet_grammar.h"
#include "cli/grammar_help.h"
#include "cli/init_questions.h"
#include "cli/manual.h"
#include "cli/output.h"
#include "sources/kind.h"

namespace forebay::cli {
namespace {

// CLI11 would read 010 as eight.
CLI::Validator Decimal(std::int64_t least, std::int64_t most) {
  return {[=](std::string& text) {
            const auto number = ParseNumber(Trim(text));
            if (!number || *number < least || *number > most) {
              return most == storage::kLastPossible
                         ? fmt::format("must be a whole number, {} or more", least)
                         : fmt::format("must be a whole number from {} to {}", least, most);
            }
            text = std::to_string(*number);
            return std::string();
          },
          ""};
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "forebay " FOREBAY_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "Examples:\n"
        "  forebay init                      write forebay.toml and .env\n"
        "  forebay sql --apply               create the table, its view and the grants\n"
        "  forebay run                       relay until SIGTERM\n"
        "  forebay check                     test each hop, and say how to fix it\n"
        "  forebay status                    is it moving, and if not, why not\n"
        "  forebay wal tail -f               watch events arrive\n"
        "  forebay fleet ls                  every gateway, the worst first\n\n"
        "Exit status: 0 success, 1 failure or a person is needed, 2 a wrong call or config.");
    AddInit();
    AddCheck();
    AddSql();
    AddRun();
    AddLogCommand(app_, "status", "Say whether events are moving, why not, and how long there is",
                  "  forebay status\n  forebay status --watch\n  forebay status --json",
                  [this] { return ShowStatus(common_, watch_); })
        .add_flag("-w,--watch", watch_, "Look again every two seconds");
    AddSend();
    AddBrowse();
    AddPauses();
    AddSupportBundle();
    AddWal();
    AddDeadLetters();
    AddPartition();
    AddFleet();
    AddManual();
  }

  int Execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      const bool lacks_command = std::string_view(error.what()).starts_with("A subcommand");
      if (const std::string guess = DidYouMean(app_);
          !guess.empty() && error.get_exit_code() != 0) {
        std::cerr << guess << '\n';
        return kExitWrongCall;
      }
      if (lacks_command) std::cerr << app_.help() << '\n';
      return app_.exit(error) == 0 ? 0 : kExitWrongCall;
    }
    const Status status = chosen_();
    if (status.ok() || status.code() == Code::kCancelled) return 0;
    if (!status.message().empty()) std::cerr << status.message() << '\n';
    return status.code() == Code::kInvalidArgument ? kExitWrongCall : kExitFailure;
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
    run.add_flag("--until-caught-up", run_.until_caught_up,
                 "Exit 0 once all that the sources hold now is acknowledged and checkpointed");
    run.add_option("--last-good", run_.last_good_file,
                   "Keep each config that runs in this file, and start on it if the config fails")
        ->type_name("FILE");
    run.add_option("--stop-timeout", run_.stop_timeout_s, "Seconds to wait for acks when stopping")
        ->transform(Decimal(0, 3600))
        ->capture_default_str();
  }

  void AddPauses() {
    for (const bool resume : {false, true}) {
      const std::string name = resume ? "resume" : "pause";
      CLI::App& command =
          Add(app_, name,
              resume ? "End a pause"
                     : "Hold delivery or intake, until `resume`; a restart does not end it",
              fmt::format("  forebay {0}\n  forebay {0} telemetry --intake", name),
              [this, resume] { return Pause(common_, pause_, resume); });
      command.add_option("source", pause_.source, "Only this source; default: all");
      command.add_flag("--intake", pause_.intake, "Intake, instead of delivery");
      AddJson(command);
    }
  }

  void AddSupportBundle() {
    CLI::App& bundle =
        Add(app_, "support-bundle",
            "Write the config, status, checks and recent messages to a file, without secrets",
            "  forebay support-bundle site7.json",
            [this] { return WriteSupportBundle(common_, bundle_file_, offline_); });
    bundle.add_option("file", bundle_file_, "It must not exist; - prints the bundle instead")
        ->required();
    bundle.add_flag("--offline", offline_, "Leave out the checks that connect");
  }

  void AddInit() {
    CLI::App& init = Add(
        app_, "init", "Write a config and a private .env, by questions or flags",
        "  forebay init\n"
        "  forebay init --yes --type TYPE --workspace-url URL --region REGION --sample-seconds 10\n"
        "  forebay init --type none --heartbeat-table TABLE --control-folder FOLDER --control-key "
        "KEY",
        [this] { return Init(common_, init_); });
    for (const Question& question : InitQuestions()) {
      std::string usual = question.variable.empty() ? question.usual : "$" + question.variable;
      if (!question.other_variables.empty()) usual = "$" + question.other_variables.front();
      const std::string help = (question.type.empty() ? "" : question.type + ": ") +
                               question.prompt + (usual.empty() ? "" : ". Default: " + usual);
      // Several types of source may ask for one flag.
      if (CLI::Option* shared = init.get_option_no_throw("--" + question.flag)) {
        shared->description(shared->get_description() + ". " + help);
      } else {
        init.add_option("--" + question.flag, init_.answers[question.flag], help);
      }
    }
    init.get_option("--metered")->expected(0, 1)->default_str("yes");
    init.add_option("--sample", init_.sample_file,
                    "Write the mapping that suits this file of events")
        ->type_name("FILE");
    init.add_option("--sample-seconds", init_.sample_seconds,
                    "Listen to the source for so long, and write the mapping that suits its events")
        ->transform(Decimal(0, 3600))
        ->excludes("--sample");
    init.add_flag("--all-questions", init_.all_questions, "Also ask what has a usual answer");
    AddYes(init);
  }

  void AddManual() {
    const auto commands = [this] {
      std::vector<CommandHelp> all;
      ListCommands(app_, "forebay", all);
      return all;
    };
    app_.add_subcommand("completion", "Print a script that completes these commands")
        ->footer("Examples:\n  source <(forebay completion bash)")
        ->callback(
            [=, this] { chosen_ = [=, this] { return Print(Completion(commands(), shell_)); }; })
        ->add_option("shell", shell_, "bash or zsh")
        ->required()
        ->transform(CLI::IsMember({"bash", "zsh"}, CLI::ignore_case));
    app_.add_subcommand("man", "Print the man page")
        ->footer("Examples:\n  forebay man | man -l -")
        ->callback(
            [=, this] { chosen_ = [=] { return Print(ManPage(commands(), FOREBAY_VERSION)); }; });
  }

  void AddCheck() {
    CLI::App& check = Add(app_, "check", "Test the config and each hop, and print the fixes",
                          "  forebay check\n  forebay check --offline",
                          [this] { return offline_ ? CheckOffline(common_) : Check(common_); });
    check.add_flag("--offline", offline_, "Only read the config, and connect to nothing");
    AddJson(check);
  }

  void AddSql() {
    CLI::App& sql =
        Add(app_, "sql", "Print or run the SQL that creates the tables, views and grants",
            "  forebay sql --apply --warehouse 1234abcd5678ef90\n"
            "  forebay sql telemetry > table.sql\n  forebay sql telemetry --view\n"
            "  forebay sql telemetry --sample events.json\n  forebay sql --fleet",
            [this] {
              if (!sample_option_->empty())
                return ProposeMapping(common_, sql_.source, sample_file_);
              return (apply_ ? ApplySql : PrintSql)(common_, sql_);
            });
    sql.add_option("source", sql_.source,
                   "A source's name in the config, or SOURCE.ROUTE; default: all");
    sql.add_flag("--view", sql_.view, "Print a view that leaves out repeated rows instead");
    sample_option_ =
        sql.add_option(
               "--sample", sample_file_,
               "Propose records, fields and schema instead, from this file or else from the log")
            ->expected(0, 1)
            ->type_name("FILE")
            ->excludes("--view");
    sql.add_flag("--fleet", sql_.fleet,
                 "What [gateway] needs instead: its tables, views and volume, and alert queries")
        ->excludes("source", "--view", "--sample");
    sql.add_option(
           "--table", sql_.table,
           "A table for `wal replay --in-full --table` instead, with every reading's columns")
        ->type_name("TABLE")
        ->needs("source")
        ->excludes("--sample");
    sql.add_option("--sources", sql_.sources_files,
                   "Take the sources from a file for `fleet push`; it may be given again")
        ->type_name("FILE")
        ->allow_extra_args(false)
        ->excludes("--sample");
    sql.add_flag("--apply", apply_,
                 "Run it, under $DATABRICKS_TOKEN or your login of the Databricks CLI")
        ->excludes("--view", "--sample");
    sql.add_option("--warehouse", sql_.warehouse,
                   "The SQL warehouse that runs it. Default: $DATABRICKS_WAREHOUSE_ID")
        ->type_name("ID")
        ->needs("--apply");
    AddYes(sql);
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
        ->transform(Decimal(1, 1'000'000'000));
    send.add_option("-f,--file", send_.file,
                    "Send its lines as events; or as one event, if it has a header or is not made "
                    "of lines. Default: standard input")
        ->excludes("--count");
    send.add_option("--connection-string", send_.connection_string,
                    "A credential that may send; ${NAME} and ${file:PATH} are filled in. Default: "
                    "FOREBAY_SEND_CONNECTION_STRING");
    for (const sources::SendFlag& flag : SendFlagsOfKinds()) {
      CLI::Option* option =
          send.add_option("--" + flag.name, send_.flags_of_kinds[flag.name], flag.help);
      if (!flag.excludes.empty()) option->excludes("--" + flag.excludes);
    }
    AddJson(send);
  }

  void AddBrowse() {
    CLI::App& browse = Add(app_, "browse", "List a server's tags and their values, as a tags_file",
                           "  forebay browse press\n"
                           "  forebay browse press 'nsu=urn:press;s=Line1' --output tags.csv",
                           [this] { return Browse(common_, browse_); });
    browse.add_option("source", browse_.source, "A source's name in the config")->required();
    browse.add_option("node", browse_.node, "Only those below this node");
    AddJson(browse);
    browse.add_option("-o,--output", browse_.output_file, "Write this file, which must not exist")
        ->type_name("FILE")
        ->excludes("--json");
  }

  void AddWal() {
    CLI::App& wal = AddGroup("wal", "Look inside the log, with the relay running or stopped");
    CLI::App& ls = AddLogCommand(wal, "ls", "List each partition's positions and backlog",
                                 "  forebay wal ls\n  forebay wal ls telemetry 3\n"
                                 "  forebay wal ls --wal /var/lib/forebay --json",
                                 [this] { return ListLog(common_, selection_); });
    AddPlace(ls, selection_);
    AddReading(wal);
    AddCarrying(wal);
    AddReassign(wal);
    AddLogCommand(wal, "verify", "Read all of the log, and name what is damaged",
                  "  forebay wal verify", [this] { return VerifyLog(common_); });
    AddYes(AddLogCommand(wal, "salvage", "Rebuild a stopped log, and keep the original",
                         "  forebay wal salvage", [this] { return SalvageLog(common_); }));
  }

  // The source and partition may also follow the command, unless a file's name does.
  static void AddPlace(CLI::App& command, Selection& selection, bool positional = true) {
    command.add_option(positional ? "source,--source" : "--source", selection.source,
                       "Only this source's");
    command.add_option(positional ? "partition,--partition" : "--partition", selection.partition,
                       "Only this partition's");
  }

  static void AddEnd(CLI::App& command, Selection& selection) {
    command.add_option("--to", selection.to, "The last sequence number")
        ->transform(Decimal(0, storage::kLastPossible));
    command
        .add_option("--until", selection.until, "Received by then: a time with its zone, or an age")
        ->type_name("TIME");
  }

  static void AddStart(CLI::App& command, Selection& selection) {
    command.add_option("--from", selection.from, "The first sequence number")
        ->transform(Decimal(0, storage::kLastPossible));
    command
        .add_option("--since", selection.since,
                    "Received since: a time with its zone, or an age like 15m")
        ->type_name("TIME");
  }

  void AddReading(CLI::App& wal) {
    CLI::App& cat = AddLogCommand(wal, "cat", "Print events, partition by partition",
                                  "  forebay wal cat telemetry 3 --from 1200 --limit 5\n"
                                  "  forebay wal cat --since 15m --json | jq .event.body\n"
                                  "  forebay wal cat telemetry --pending --row --limit 1",
                                  [this] { return CatLog(common_, cat_); });
    CLI::App& tail = AddLogCommand(wal, "tail", "Print the newest events",
                                   "  forebay wal tail -n 3\n  forebay wal tail -f telemetry",
                                   [this] { return TailLog(common_, cat_); });
    for (CLI::App* command : {&cat, &tail}) {
      AddPlace(*command, cat_.selection);
      AddStart(*command, cat_.selection);
      AddEnd(*command, cat_.selection);
      command->add_flag("--row", cat_.as_rows, "Print the rows that each would become, as JSON");
    }
    cat.add_option("-n,--limit", cat_.limit, "Stop after so many")
        ->transform(Decimal(1, storage::kLastPossible));
    cat.add_flag("--in-full", cat_.in_full,
                 "Print a row for every reading, without on_change or window")
        ->needs("--row");
    cat.add_flag("--pending", cat_.pending, "Leave out those that are acknowledged");
    tail.add_option("-n,--limit", cat_.limit, "So many; 10 by default")
        ->transform(Decimal(0, 100'000));
    tail.add_flag("-f,--follow", cat_.follow, "Then print new ones as they come")
        ->excludes("--to", "--until");
  }

  void AddCarrying(CLI::App& wal) {
    CLI::App& out = AddLogCommand(wal, "export", "Write the backlog to a file, and keep it too",
                                  "  forebay wal export /media/usb/site7.forebay",
                                  [this] { return ExportLog(common_, export_); });
    out.add_option("file", export_.file, "It must not exist")->required();
    AddPlace(out, export_.selection, /*positional=*/false);
    AddStart(out, export_.selection);
    AddEnd(out, export_.selection);
    out.add_option("--max-size", export_.max_size, "Stop at this size, as in 3GiB for FAT32");

    CLI::App& in =
        Add(wal, "import", "Put an export into the log, to be delivered",
            "  forebay wal import /media/usb/site7.forebay", [this] {
              return import_.list ? ListExport(common_, import_.file) : ImportLog(common_, import_);
            });
    in.add_option("file", import_.file, "From `wal export`")->required();
    in.add_option("--as", import_.as, "The source that delivers it, if not the one of its name");
    in.add_flag("--again", import_.again, "Also take what has been imported before");
    in.add_flag("--list", import_.list, "Only check the file, and list what it holds")
        ->excludes("--as", "--again");
    AddYes(in);
    AddJson(in);

    CLI::App& replay = Add(wal, "replay", "Send delivered events again; see keep_delivered",
                           "  forebay wal replay telemetry --since 2h\n"
                           "  forebay wal replay telemetry 3 --from 100 --to 199 --yes\n"
                           "  forebay wal replay pumps --since 3h --until 2h --in-full",
                           [this] {
                             return replay_.cancel ? CancelReplays(common_, replay_.selection)
                                                   : ReplayLog(common_, replay_);
                           });
    AddPlace(replay, replay_.selection);
    AddStart(replay, replay_.selection);
    AddEnd(replay, replay_.selection);
    replay.add_flag("--in-full", replay_.in_full,
                    "Send every reading, without on_change or window");
    replay.add_option("--table", replay_.table, "Send them all to this table; see `sql --table`")
        ->type_name("TABLE")
        ->needs("--in-full", "--source");
    replay.add_flag("--cancel", replay_.cancel, "Give up what a replay in full has yet to send")
        ->excludes("--in-full", "--from", "--to", "--since", "--until");
    AddYes(replay);
    AddJson(replay);

    CLI::App& drop =
        AddLogCommand(wal, "drop", "Give up the oldest of a backlog, on record",
                      "  forebay wal drop --exported /media/usb/site7.forebay\n"
                      "  forebay wal drop --stranded\n  forebay wal drop telemetry 3 --to 1200",
                      [this] { return DropBacklog(common_, drop_); });
    AddPlace(drop, drop_.selection);
    AddEnd(drop, drop_.selection);
    drop.add_option("--exported", drop_.exported, "Only what this export holds")->type_name("FILE");
    drop.add_flag("--stranded", drop_.stranded, "Only that of sources which the config lacks");
    AddYes(drop);
  }

  void AddReassign(CLI::App& wal) {
    CLI::App& reassign = Add(wal, "reassign", "Give a stranded backlog to a source of the config",
                             "  forebay wal reassign old-name --to new-name",
                             [this] { return ReassignBacklog(common_, reassign_); });
    reassign.add_option("source", reassign_.from, "The name that is no longer in the config")
        ->required();
    reassign.add_option("--to", reassign_.to, "A source of the same type")->required();
    AddYes(reassign);
    AddJson(reassign);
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
    reset
        .add_option("--to", reset_.to,
                    "earliest, latest, the next sequence number to read, or a time with its zone")
        ->required();
    AddYes(reset);
    AddJson(reset);
  }

  void AddFleet() {
    CLI::App& group = AddGroup("fleet", "Manage gateways from afar, through the workspace");
    const auto add = [&](const auto& name, const auto& what, const auto& examples,
                         const std::function<Status()>& action) -> CLI::App& {
      CLI::App& command = Add(group, name, what, examples, action);
      AddJson(command);
      return command;
    };
    fleet_.emplace(common_, add, &CheckArguments, Decimal(0, storage::kLastPossible));
  }

  // Parses them, and runs nothing.
  static Status CheckArguments(const std::vector<std::string>& arguments) try {
    CommandLine other;
    other.app_.parse(std::vector(arguments.rbegin(), arguments.rend()));
    const LetterChoice& letters = other.letters_;
    if (arguments.front() == "deadletter" && !letters.all && letters.ids.empty())
      return Invalid("name the ids of dead letters, or give --all");
    return Ok();
  } catch (const CLI::ParseError& error) {
    return Invalid(Printable(error.what()));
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
  BrowseArguments browse_;
  PauseArguments pause_;
  std::string bundle_file_;
  LetterChoice letters_;
  ResetArguments reset_;
  SqlArguments sql_;
  std::string sample_file_;
  const CLI::Option* sample_option_ = nullptr;
  CatArguments cat_;
  ExportArguments export_;
  ImportArguments import_;
  ReplayArguments replay_;
  DropArguments drop_;
  ReassignArguments reassign_;
  Selection selection_;
  InitArguments init_;
  std::optional<FleetGrammar> fleet_;
  std::string shell_;
  bool apply_ = false;
  bool watch_ = false;
  bool offline_ = false;
};

}  // namespace
}  // namespace forebay::cli

int main(int argc, char** argv) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  // In a package, ps and pkill would otherwise know it by the name of its loader.
  forebay::NameThisThread("forebay");
  // gRPC would log every retry, in its own format, and quote what servers say.
  gpr_set_log_function([](gpr_log_func_args* /*line*/) {});
  // Debian builds Abseil with this on, and each of gRPC's locks would pay for it.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  try {
    return forebay::cli::CommandLine().Execute(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "forebay: " << error.what() << '\n';
    return forebay::cli::kExitFailure;
  }
}
