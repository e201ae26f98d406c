// `fleet keygen`, `push`, `run` and `cancel`.
#include "base/files.h"
#include "base/text.h"
#include "base/time_text.h"
#include "cli/fleet.h"
#include "cli/init_files.h"
#include "cli/selection.h"
#include "cli/sign_in.h"
#include "config/secrets.h"
#include "config/variables.h"
#include "remote/allowed.h"
#include "remote/post.h"

namespace forebay::cli {
namespace {

constexpr Duration kLongestLifetime = 90 * 24h;

std::string TextOfKey(const remote::SigningKey& key) {
  return std::string(config::kControlKeyPrefix) + Base64(key.PublicKey());
}

Result<remote::SigningKey> ReadKey(const std::string& file) {
  const Result<std::string> pem = ReadTextFile(file, 1 << 16);
  Result<remote::SigningKey> key = pem.ok() ? remote::SigningKey::FromPem(*pem) : pem.status();
  return key.ok() ? key : Invalid(Printable("--key: " + Message(key.status())));
}

Result<std::string> AddressOf(const FleetArguments& arguments) {
  if (arguments.all) return remote::kAllGateways;
  if (!Trim(arguments.to).empty()) return remote::GatewayAddress(arguments.to);
  if (arguments.group.empty())
    return Invalid("say whom it is for: --to NAME, --group NAME or --all");
  ASSIGN_OR_RETURN(const std::string group, config::ParseGroupName(arguments.group));
  return remote::GroupAddress(group);
}

std::string Audience(const FleetArguments& arguments) {
  if (arguments.all) return "all gateways";
  return Printable(arguments.group.empty() ? "gateway " + arguments.to
                                           : "group " + Lower(arguments.group));
}

// What every order needs, checked before anything is asked or sent.
struct Signer {
  config::Gateway gateway;
  remote::SigningKey key;
  std::string address;
};

Status RequireControlFolder(const config::Gateway& gateway) {
  if (gateway.is_controlled()) return Ok();
  return Invalid(R"(add control_folder = "/Volumes/CATALOG/SCHEMA/VOLUME" to [gateway])");
}

Result<Signer> FindSigner(const config::Config& config, const FleetArguments& arguments) {
  RETURN_IF_ERROR(RequireControlFolder(config.gateway));
  ASSIGN_OR_RETURN(std::string address, AddressOf(arguments));
  ASSIGN_OR_RETURN(remote::SigningKey key, ReadKey(arguments.key_file));
  const std::vector<std::string>& trusted = config.gateway.control_keys;
  if (!trusted.empty() && std::ranges::count(trusted, key.PublicKey()) == 0) {
    return Fail(Code::kInvalidArgument,
                "--key: its public key, {}, is not among this config's control_keys, so the "
                "gateways would refuse the order",
                TextOfKey(key));
  }
  return Signer{config.gateway, std::move(key), std::move(address)};
}

Result<remote::Volume> OpenVolume(const Common& common, const config::Gateway& gateway) {
  ASSIGN_OR_RETURN(const std::shared_ptr<zerobus::Warehouse> workspace,
                   SignIn(common, gateway.target));
  return remote::Volume(
      [=](net::HttpRequest request) { return workspace->Send(std::move(request)); });
}

// A line on the pushes that go on applying to some of the gateways at `address`, if there are any.
std::string NoteOnMoreSpecificPushes(remote::Volume& volume, const std::string& control_folder,
                                     const std::string& address) {
  constexpr std::size_t kMostNamed = 10;
  if (address.starts_with("gateways/")) return "";
  const auto pushes = remote::PushesInForce(volume, control_folder);
  std::vector<std::string> others;
  for (const auto& [other, version] : pushes.value_or(std::map<std::string, std::int64_t>())) {
    if (other.starts_with("gateways/") || (address == remote::kAllGateways && other != address))
      others.push_back(others.size() < kMostNamed ? other : "and more");
    if (others.size() > kMostNamed) break;
  }
  if (others.empty()) return "";
  return fmt::format("These keep their own push until you --withdraw it: {}.\n",
                     Join(others, ", "));
}

// A secret may have been pasted anywhere.
std::vector<std::string> SecretsAtHand(const config::Config& config, const Common& common) {
  std::vector<std::string> secrets = {config.gateway.target.client_secret.get()};
  const std::filesystem::path file = FindConfig(common).value_or("");
  const config::Variables variables(file.parent_path(), config::ReadEnvText(file).value_or(""));
  for (const char* name : {"${DATABRICKS_TOKEN}", "${DATABRICKS_CLIENT_SECRET}"})
    secrets.push_back(variables.Expand(name).value_or(""));
  return secrets;
}

// An age such as 2h must not count from whenever a gateway gets to run the command.
Result<std::vector<std::string>> WithFixedTimes(std::vector<std::string> words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    if (flag != "--since" && flag != "--until") continue;
    const bool is_joined = flag != words[i];
    if (!is_joined && ++i == words.size()) break;
    const std::string text = words[i].substr(is_joined ? flag.size() + 1 : 0);
    ASSIGN_OR_RETURN(const std::optional<std::int64_t> at_us, ParseMoment(flag.c_str(), text));
    if (at_us && !ParseInstant(Trim(text)))
      words[i] = (is_joined ? flag + "=" : "") + FormatMicros(*at_us);
  }
  return words;
}

}  // namespace

Status MakeFleetKey(const Common& common, const FleetArguments& arguments) {
  if (std::filesystem::exists(std::filesystem::symlink_status(arguments.key_file))) {
    const Result<remote::SigningKey> kept = ReadKey(arguments.key_file);
    return Fail(Code::kAlreadyExists, "{} exists{}; name another file",
                Printable(arguments.key_file),
                kept.ok() ? ", and its public key is " + TextOfKey(*kept) : "");
  }
  const remote::SigningKey key = remote::SigningKey::Generate();
  RETURN_IF_ERROR(CreateFile(arguments.key_file, key.Pem(), 0600));
  if (common.json) return PrintJson({{"public_key", TextOfKey(key)}});
  Warn(fmt::format(
      "Wrote the private key to {}. Keep it off the gateways. Add this to their control_keys:",
      Printable(arguments.key_file)));
  return Print(TextOfKey(key) + "\n");
}

Status PushToFleet(const Common& common, const FleetArguments& arguments) {
  if (arguments.sources_file.empty() != arguments.withdraw)
    return Invalid("name a file of sources, or give --withdraw");
  ASSIGN_OR_RETURN(const config::Config own, LoadOperatorsConfig(common));
  ASSIGN_OR_RETURN(const Signer signer, FindSigner(own, arguments));
  using Kind = remote::OrderName::Kind;
  remote::Order order{signer.address, {Kind::kWithdrawal}};
  std::vector<std::string> needs;
  if (!arguments.withdraw) {
    ASSIGN_OR_RETURN(const config::Config config,
                     LoadOperatorsConfig(common, arguments.sources_file));
    RETURN_IF_ERROR(config::CheckHasNoSecret(*config.push, SecretsAtHand(config, common)));
    order = {signer.address,
             {arguments.no_trial ? Kind::kPushWithoutTrial : Kind::kPush},
             config.push->text};
    needs.assign(config.left_to_gateways.begin(), config.left_to_gateways.end());
  } else if (!common.yes) {
    RETURN_IF_ERROR(
        Confirm(fmt::format("This withdraws the push for {}. A gateway that has no other push, and "
                            "no source of its own, "
                            "stops reading.",
                            Audience(arguments))));
  }
  const std::string& folder = signer.gateway.control_folder;
  ASSIGN_OR_RETURN(remote::Volume volume, OpenVolume(common, signer.gateway));
  ASSIGN_OR_RETURN(const remote::OrderName name, remote::Post(volume, folder, signer.key, order));
  if (common.json)
    return PrintJson({{"id", name.version}, {"for", signer.address}, {"needs", needs}});
  return Print(fmt::format(
      "{} {} is waiting for {}.\n{}{}`forebay fleet ls` shows which have yet to take it.\n",
      arguments.withdraw ? "Withdrawal" : "Push", name.version, Audience(arguments),
      needs.empty() ? "" : "Each must have its own " + Join(needs, ", ") + ".\n",
      NoteOnMoreSpecificPushes(volume, folder, signer.address)));
}

Status RunOnFleet(const Common& common, const FleetArguments& arguments,
                  const std::function<Status(const std::vector<std::string>&)>& parse) {
  std::vector<std::string> words = arguments.words;
  if (!words.empty() && words.front() == "forebay") words.erase(words.begin());
  ASSIGN_OR_RETURN(const remote::AllowedCommand allowed, remote::Allow(words));
  RETURN_IF_ERROR(parse(allowed.arguments));
  ASSIGN_OR_RETURN(words, WithFixedTimes(std::move(words)));
  const Duration lifetime = std::chrono::microseconds(
      std::min(ParseSpan(arguments.expires_in).value_or(0), Micros(kLongestLifetime) + 1));
  if (lifetime < 1s || lifetime > kLongestLifetime)
    return Invalid("--expires-in takes a length of time of up to 90 days, as in 30m, 12h or 7d");
  ASSIGN_OR_RETURN(const config::Config config, LoadOperatorsConfig(common));
  ASSIGN_OR_RETURN(const Signer signer, FindSigner(config, arguments));
  if (!allowed.harm.empty() && !common.yes) {
    RETURN_IF_ERROR(Confirm(fmt::format("`{}` will run on {}. {}", Join(words, " "),
                                        Audience(arguments), allowed.harm)));
  }
  ASSIGN_OR_RETURN(remote::Volume volume, OpenVolume(common, signer.gateway));
  const remote::Order order{signer.address, {remote::OrderName::Kind::kCommand}, "", words};
  ASSIGN_OR_RETURN(const remote::OrderName name, remote::Post(volume, signer.gateway.control_folder,
                                                              signer.key, order, lifetime));
  const std::string expiry = FormatMillis(name.expires_at_ms);
  if (common.json) {
    return PrintJson({{"id", name.version},
                      {"for", signer.address},
                      {"command", words},
                      {"expires_at", expiry}});
  }
  return Print(fmt::format(
      "`{}` is waiting for {}, until {}.\n`forebay fleet results {}` shows what came of it.\n",
      Join(words, " "), Audience(arguments), expiry, name.version));
}

Status CancelOnFleet(const Common& common, const FleetArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Config config, LoadOperatorsConfig(common));
  RETURN_IF_ERROR(RequireControlFolder(config.gateway));
  ASSIGN_OR_RETURN(const std::string address, AddressOf(arguments));
  ASSIGN_OR_RETURN(remote::Volume volume, OpenVolume(common, config.gateway));
  const std::int64_t id = arguments.order_id.value_or(0);
  RETURN_IF_ERROR(remote::CancelCommand(volume, config.gateway.control_folder, address, id));
  if (common.json) return PrintJson({{"cancelled", id}, {"for", address}});
  return Print(
      fmt::format("Deleted command {}. A gateway that has already read it still runs it.\n", id));
}

}  // namespace forebay::cli
