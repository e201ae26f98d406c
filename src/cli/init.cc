#include <unistd.h>

#include "cli/commands.h"
#include "cli/init_files.h"
#include "cli/init_interview.h"
#include "cli/output.h"

namespace forebay::cli {

Status Init(const Common& common, const std::map<std::string, std::string>& flags) {
  const std::filesystem::path file =
      common.config_file.empty() ? "forebay.toml" : common.config_file;
  const std::filesystem::path env = file.parent_path() / ".env";
  if (std::filesystem::exists(std::filesystem::symlink_status(file))) {
    return Fail(Code::kAlreadyExists, "{} exists; move it away, or name another with -c",
                file.string());
  }
  Interview interview(file, flags, !common.yes && ::isatty(STDIN_FILENO) == 1);
  RETURN_IF_ERROR(interview.Hold());
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
  std::string certificate_note;
  if (const auto wanted = CertificateFor(interview.answers())) {
    ASSIGN_OR_RETURN(certificate_note, ProvideCertificate(file.parent_path(), *wanted));
  }
  const bool keep_env = std::filesystem::exists(std::filesystem::symlink_status(env));
  if (!keep_env) RETURN_IF_ERROR(CreateSecretFile(env, interview.EnvText(/*stand_ins=*/false)));
  RETURN_IF_ERROR(CreateFile(file, ConfigText(interview.answers()), 0644));

  std::string text = fmt::format("Wrote {}, and {} {}.\n{}", file.string(),
                                 keep_env ? "kept" : "wrote", env.string(), certificate_note);
  const config::Variables written(file.parent_path(), config::ReadEnvText(file).value_or(""));
  for (const auto& [name, value] : interview.Variables()) {
    const std::string there = written.Expand("${" + name + "}").value_or("");
    if (there.empty() ||
        (there != value && name != SetupFor(interview.answers()).random_variable)) {
      text += fmt::format("Set {} in {}.\n", name, env.string());
    }
  }
  const std::string flag = common.config_file.empty() ? "" : " -c " + file.string();
  return Print(fmt::format(
      "{0}Next:\n  forebay sql {1}{2}    # run what it prints in Databricks\n  forebay check{2}\n"
      "  {3}\n",
      text, interview.answers().at("name"), flag,
      InServiceFolder(file) ? "systemctl start forebay" : "forebay run" + flag));
}

}  // namespace forebay::cli
