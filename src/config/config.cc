#include "config/config.h"

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

// Each route has a stream of its own, and a cursor in every lane.
constexpr std::size_t kMaxRoutes = 16;

Wal ReadWal(Section& root) {
  Wal wal;
  std::optional<Section> section = root.Table("wal");
  if (!root.Has("wal")) root.Mistake("wal", "missing; add a [wal] section with a path");
  if (!section) return wal;
  wal.path = section->Resolve(section->Require("path").value_or(""));
  section->ReadSize("max_size", {16 << 20, std::int64_t{1} << 44}, wal.max_size);
  section->Read("when_full", {"pause", "drop_oldest"}, wal.when_full);
  section->ReadSpan("keep_delivered", wal.keep_delivered);
  section->ReadMillis("min_sync_interval_ms", {0, 10'000}, wal.min_sync_interval);
  section->RefuseOtherKeys();
  return wal;
}

Targets ReadTargets(Section& root, const net::Route& route) {
  Targets targets;
  if (auto section = root.Table("databricks")) targets[""] = ReadTarget(*section, route);
  if (auto named = root.Table("targets")) {
    for (Section& section : named->Tables())
      targets[Lower(section.name())] = ReadTarget(section, route);
  }
  if (!root.Has("databricks") && targets.empty())
    root.Mistake("databricks", "missing; add a [databricks] section");
  return targets;
}

// Leaves the kind null if `type` is missing or wrong.
void ReadKind(Section& section, const SourceKinds& kinds, Source& source) {
  std::vector<std::string> names(kinds.size());
  std::ranges::transform(kinds, names.begin(), &SourceKind::name);
  if (!section.Has("type")) section.Mistake("type", "missing; it is one of: " + Join(names, ", "));
  const auto chosen = section.Choose("type", names);
  if (!chosen) return;
  source.kind = kinds[*chosen];
  source.rows.kind = source.kind->name;
  source.replayable = source.kind->replayable;
}

void CheckName(Section& section) {
  if (!IsWord(section.name(), "_-") || section.name().size() > 64)
    section.Mistake("", "the name must be 1 to 64 letters, digits, hyphens and underscores");
}

// The keys that a source and each of its routes take, besides those of their rows.
void ReadDeliveryKeys(Section& section, Source& source) {
  section.Read("on_bad_event", {"dead_letter", "stop"}, source.bad_events.action);
  if (section.Has("max_bad_in_a_row"))
    section.Read("max_bad_in_a_row", {1, 1'000'000'000}, source.bad_events.max_in_a_row);
  section.Read("priority", {0, kUrgentPriority}, source.priority);
  section.Read("drain_order", {"oldest_first", "fresh_first"}, source.drain_order);
}

// Reads all that decides which rows a source makes, and where they go. Without `targets`, a route's
// target is not read.
void ReadRowsAndRoutes(Section& section, const Targets* targets, Source& source) {
  source.rows = ReadRowShape(section, *source.kind);
  ReadReducing(section, source, nullptr);
  Routing routing = RoutingOf(*source.kind, source.rows);
  routing.drop_when = ReadCondition(section, "drop_when", *source.kind, source.rows);
  std::optional<Section> sections = section.Table("routes");
  std::vector<Source> routes;
  std::vector<Section> keys_of_routes = sections ? sections->Tables() : std::vector<Section>();
  for (Section& keys : keys_of_routes) {
    CheckName(keys);
    Source& route = routes.emplace_back(source);
    route.table = ReadTable(keys);
    if (keys.Has("target") && targets != nullptr) route.target = ChooseTarget(keys, *targets);
    ReadDeliveryKeys(keys, route);
    route.rows = ReadRowShape(keys, *source.kind, &source.rows);
    route.rows.route = keys.name();
    ReadReducing(keys, route, &source.rows);
    routing.routes.push_back(
        {keys.name(), ReadCondition(keys, "when", *source.kind, source.rows, &route.rows)
                          .value_or(Comparisons())});
    AddWantedNames(route.rows, routing.field_names);
    if (route.rows.splitting.records)
      routing.records_of_tables.push_back(*route.rows.splitting.records);
    keys.RefuseOtherKeys();
  }
  if (routes.size() > kMaxRoutes) section.Mistake("routes", "a source may have 16 at most");
  for (std::size_t i = 0; i < routes.size(); ++i) {
    routes[i].rows.routing = routing;
    ShapeWindowRows(keys_of_routes[i], *source.kind, routes[i].rows);
  }
  source.rows.routing = std::move(routing);
  ShapeWindowRows(section, *source.kind, source.rows);
  source.routes = std::move(routes);
}

Source ReadSource(Section& section, const SourceKinds& kinds, const Targets& targets,
                  const Config& config) {
  Source source{.name = section.name(),
                .table = ReadTable(section),
                .target = ChooseTarget(section, targets),
                .log_folder = config.wal.path};
  CheckName(section);
  ReadDeliveryKeys(section, source);
  section.Read("streams", {1, 32}, source.streams);
  ReadKind(section, kinds, source);
  // Without a type, it is not known which other keys are valid.
  if (source.kind == nullptr) return source;
  net::Route route = config.route;
  route.hop = {"source", source.name};
  source.kind->read(section, route, source);
  ReadRowsAndRoutes(section, &targets, source);
  section.RefuseOtherKeys();
  return source;
}

// Two such sources would share, and corrupt, one checkpoint.
bool ReadSamePartitions(const Source& a, const Source& b) {
  return a.replayable && a.kind == b.kind && !a.scope.front().empty() &&
         std::ranges::equal(a.scope, b.scope, EqualIgnoringCase);
}

bool ListensAt(const Source& source, const Listen& address) {
  return address.port != 0 && source.listen == address;
}

// A config file's tree, and that of the push which replaces its sources.
struct Documents {
  Node own;
  std::optional<Node> pushed;

  const Node& with_sources() const { return pushed ? *pushed : own; }
};

Result<Documents> ReadDocuments(const Texts& texts) {
  Documents documents;
  ASSIGN_OR_RETURN(documents.own, ReadDocument(texts.file, texts.config));
  if (texts.push) {
    ASSIGN_OR_RETURN(documents.pushed, ReadDocument(texts.push->name, texts.push->text));
  }
  return documents;
}

std::vector<Section> SourceSections(Section& root) {
  std::optional<Section> sources = root.Table("sources");
  return sources ? sources->Tables() : std::vector<Section>();
}

// All but the sources.
Config ReadSettings(Section& root, Targets& targets) {
  Config config{.wal = ReadWal(root), .route = ReadNetwork(root)};
  targets = ReadTargets(root, config.route);
  config.gateway = ReadGateway(root, &targets);
  if (auto section = root.Table("lakebase")) {
    const bool mints = section->Has("endpoint") || section->Has("instance_name");
    config.lakebase = ReadLakebase(*section, mints ? ChooseTarget(*section, targets) : Target());
  }
  if (auto section = root.Table("admin")) {
    config.admin = ReadListen(*section);
    section->RefuseOtherKeys();
  }
  root.Find("sources");
  root.RefuseOtherKeys();
  return config;
}

void ReadSources(Section& root, const SourceKinds& kinds, const Targets& targets, Config& config) {
  for (Section& section : SourceSections(root)) {
    Source source = ReadSource(section, kinds, targets, config);
    SetGatewayName(source, config.gateway.name);
    if (config.admin && ListensAt(source, *config.admin)) {
      section.Mistake("listen", "[admin] listens there too");
    }
    for (const Source& other : config.sources) {
      if (source.kind != nullptr && source.kind == other.kind &&
          source.kind->check_beside != nullptr)
        source.kind->check_beside(section, source, other);
      if (!ReadSamePartitions(source, other)) continue;
      section.Mistake(
          "consumer_group",
          fmt::format("source {} reads this hub in this group; give each its own", other.name));
    }
    config.sources.push_back(source);
  }
  if (config.lakebase && std::ranges::any_of(config.sources, [&](const Source& source) {
        return TakesLeases(config, source);
      })) {
    // A connection that has gone silent must be replaced before the leases run out.
    Lakebase& lakebase = *config.lakebase;
    lakebase.timeout = std::min(lakebase.timeout, std::max<Duration>(lakebase.lease / 3, 2s));
  }
  // A gateway may be installed with no source, and wait for its first push.
  if (config.sources.empty() &&
      (config.push ? config.push != NoSources() : !config.gateway.is_controlled()))
    root.Mistake("sources", "missing; add a [sources.NAME] section");
  if (!config.push) return;
  for (const Node& member : root.members()) {
    if (&member != root.Find("sources"))
      root.Mistake(member, "a push has only [sources.NAME]; the rest stays on each gateway");
  }
}

void NoteWritten(const Node& node, const std::string& path, const Variables& variables,
                 Config& config) {
  const auto note = [&](const Node& part) {
    std::uint64_t& digest = config.written[path];
    // Letter case matters where the key is a path or a column's name, and a number is not a string.
    digest =
        Digest(fmt::format("{} {} {} {}", digest, std::ranges::count(path, '.') > 2 ? part.key : "",
                           static_cast<int>(part.kind), variables.Expand(part.text).value_or("")));
  };
  if (node.kind != Node::Kind::kTable) note(node);
  // The order of a schema's columns is that of the fields of text.
  if (EqualIgnoringCase(node.key, "schema")) std::ranges::for_each(node.children, note);
  for (const Node& child : node.children) {
    NoteWritten(child, node.kind == Node::Kind::kTable ? path + "." + Lower(child.key) : path,
                variables, config);
  }
}

std::vector<std::string> LinesOf(const std::filesystem::path& file, Mistakes mistakes) {
  std::ranges::stable_sort(mistakes, {}, [](const auto& mistake) { return mistake.first; });
  std::vector<std::string> lines;
  for (const auto& [line, what] : mistakes)
    lines.push_back(Printable(fmt::format("{}:{}: {}", file.string(), line, what)));
  return lines;
}

// Reads the sources, from the push if there is one, and reports the mistakes of both files.
Status FinishWithSources(const Texts& texts, const Documents& documents, Reading& reading,
                         std::vector<std::string> lines,
                         const std::function<void(Section&)>& read_sources) {
  const auto take_mistakes = [&](const std::filesystem::path& file) {
    std::ranges::move(LinesOf(file, std::exchange(reading.mistakes, {})),
                      std::back_inserter(lines));
  };
  if (texts.push) take_mistakes(texts.file);
  Section root(reading, documents.with_sources(), "");
  read_sources(root);
  take_mistakes(texts.push ? std::filesystem::path(texts.push->name) : texts.file);
  return lines.empty() ? Ok() : Fail(Code::kInvalidArgument, "{}", Join(lines, "\n"));
}

}  // namespace

Result<Config> Parse(const Texts& texts, const SourceKinds& kinds, Drafts drafts) {
  ASSIGN_OR_RETURN(const Documents documents, ReadDocuments(texts));
  Reading reading{texts.file, Variables(texts.file.parent_path(), texts.env)};
  reading.drafts = drafts;
  reading.copies = &texts.copies;
  Section root(reading, documents.own, "");
  Targets targets;
  Config config = ReadSettings(root, targets);
  config.file = texts.file;
  config.push = texts.push;
  RETURN_IF_ERROR(
      FinishWithSources(texts, documents, reading, reading.variables.mistakes(),
                        [&](Section& sources) { ReadSources(sources, kinds, targets, config); }));
  config.mistakes_in_drafts =
      LinesOf(texts.push ? texts.push->name : texts.file.string(), reading.mistakes_in_drafts);
  config.defaults = std::move(reading.defaults);
  const auto note = [&](const Node& document, bool of_sources) {
    for (const Node& node : document.children) {
      if (EqualIgnoringCase(node.key, "sources") == of_sources)
        NoteWritten(node, Lower(node.key), reading.variables, config);
    }
  };
  note(documents.own, /*of_sources=*/false);
  note(documents.with_sources(), /*of_sources=*/true);
  // A reload must notice a file that has changed under its old name.
  for (const auto& [path, digest] : reading.files) config.written[path] += digest;
  config.file_contents = std::move(reading.contents);
  std::vector<std::filesystem::path> own = reading.named_files;
  own.insert(own.end(), {texts.file, texts.file.parent_path() / ".env"});
  std::ranges::copy(reading.variables.files_read(), std::back_inserter(own));
  for (const Source& source : config.sources) source.private_paths.Rotate(own);
  return config;
}

Result<Config> ParseForOperator(const Texts& texts, const SourceKinds& kinds) {
  ASSIGN_OR_RETURN(const Documents documents, ReadDocuments(texts));
  Reading reading{texts.file, Variables(texts.file.parent_path(), texts.env)};
  Section root(reading, documents.own, "");
  Config config{.route = ReadNetwork(root), .push = texts.push};
  const Mistakes of_network = reading.mistakes;
  const Targets targets = ReadTargets(root, config.route);
  // An operator signs in with a token, and need not have the gateways' credentials.
  const Mistakes with_targets = std::exchange(reading.mistakes, of_network);
  config.gateway = ReadGateway(root, &targets, /*for_operator=*/true);
  if (!config.gateway.has_target())
    root.Mistake("gateway", "missing; add a [gateway] section with the fleet's heartbeat_table");
  if (reading.mistakes.empty() && config.gateway.target.workspace_url.empty())
    reading.mistakes = with_targets;
  RETURN_IF_ERROR(FinishWithSources(texts, documents, reading, reading.variables.mistakes(),
                                    [&](Section& sources) {
                                      reading.left_to_gateways = &config.left_to_gateways;
                                      if (texts.push) ReadSources(sources, kinds, targets, config);
                                    }));
  return config;
}

Result<RowShape> ParseRowShape(const std::string& keys, const SourceKind& kind,
                               const RowShape& inherited) {
  ASSIGN_OR_RETURN(const Node document, ReadDocument("", keys));
  Reading reading{"", Variables("", "")};
  Section section(reading, document, "");
  RowShape shape = ReadRowShape(section, kind, &inherited);
  shape.routing = RoutingOf(kind, shape);
  section.RefuseOtherKeys();
  if (reading.mistakes.empty()) return shape;
  return Invalid(Printable(reading.mistakes.front().second));
}

Result<std::string> ParseTableName(std::string_view text) {
  // Unity Catalog keeps names in lower case, and SQL editors copy them with backticks.
  std::string table = Lower(ReplaceAll(Trim(text), "`", ""));
  const auto parts = Split(table, '.');
  if (parts.size() == 3 && IsWord(parts[0], "_-") && IsWord(parts[1], "_-") && IsWord(parts[2]))
    return table;
  return Invalid("expected catalog.schema.table, in letters, digits and underscores");
}

bool TakesLeases(const Config& config, const Source& source) {
  return config.lakebase && source.wants_leases;
}

void SetGatewayName(Source& source, const std::string& name) {
  const auto fill = [&](EnvelopeColumn& column) {
    if (column.fact == Fact::kGatewayName) column.key = name;
  };
  std::ranges::for_each(source.rows.envelope, fill);
  if (source.rows.has_window()) {
    RowShape samples = source.rows.of_records();
    std::ranges::for_each(samples.envelope, fill);
    source.rows.reducing->window->samples = std::make_shared<RowShape>(std::move(samples));
  }
  for (Source& route : source.routes) SetGatewayName(route, name);
}

std::vector<std::string> NamesOf(const std::vector<Source>& sources) {
  std::vector<std::string> names(sources.size());
  std::ranges::transform(sources, names.begin(), &Source::name);
  return names;
}

std::vector<const Source*> DestinationsOf(const Source& source) {
  std::vector<const Source*> all = {&source};
  for (const Source& route : source.routes) all.push_back(&route);
  return all;
}

Source InFull(const Source& source, const std::string& table) {
  Source whole = source;
  whole.table = table;
  whole.rows = source.rows.of_records();
  whole.rows.reducing.reset();
  whole.rows.routing.routes.clear();
  whole.routes.clear();
  return whole;
}

const Source* Outline::Find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      sources, [&](const Source& source) { return EqualIgnoringCase(source.name, Trim(name)); });
  return found == sources.end() ? nullptr : &*found;
}

Result<Outline> ParseOutline(const Texts& texts, const SourceKinds& kinds, bool shapes) {
  ASSIGN_OR_RETURN(const Documents documents, ReadDocuments(texts));
  Reading reading{texts.file, Variables(texts.file.parent_path(), texts.env)};
  Section root(reading, documents.own, "");
  Outline outline{.wal = ReadWal(root)};
  const auto mistakes_of_wal = reading.mistakes;
  const Gateway gateway = ReadGateway(root, nullptr);
  outline.gateway_name = gateway.name;
  outline.is_controlled = gateway.is_controlled();
  reading.mistakes = mistakes_of_wal;
  RETURN_IF_ERROR(FinishWithSources(texts, documents, reading, {}, [&](Section& sources) {
    for (Section& section : SourceSections(sources)) {
      // A mistake in a source must not keep anyone from looking at the log.
      const auto mistakes = reading.mistakes;
      Source& source = outline.sources.emplace_back(Source{.name = section.name()});
      source.table = ReadTable(section);
      ReadKind(section, kinds, source);
      if (source.kind != nullptr) ReadRowsAndRoutes(section, nullptr, source);
      SetGatewayName(source, outline.gateway_name);
      if (!shapes) reading.mistakes = mistakes;
    }
  }));
  return outline;
}

}  // namespace forebay::config
