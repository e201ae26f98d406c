// forebay-emulator: Event Hubs, a queue, Zerobus and a Databricks workspace, on loopback.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "base/files.h"
#include "emulator/control_api.h"
#include "emulator/hub_server.h"
#include "emulator/workspace_api.h"
#include "emulator/zerobus_server.h"
#include "net/http_server.h"

namespace forebay::emulator {
namespace {

struct Options {
  std::string folder;
  std::string hub = "events";
  std::size_t partitions = 4;
  bool tls = false;
  std::string tls_names = "IP:127.0.0.1,DNS:localhost";
  bool discard_rows = false;
  int amqp_port = 0;
  int websocket_port = 0;
  int zerobus_port = 0;
  int workspace_port = 0;
  int queue_port = 0;
};

std::string Settings(const Options& options, Namespace& space, Workspace& workspace) {
  const MutexLock space_lock(space.mutex);
  const MutexLock workspace_lock(workspace.mutex);
  const auto connection_string = [&](const std::string& policy, int port) {
    space.mutex.AssumeHeld();
    return fmt::format("Endpoint=sb://127.0.0.1:{}/;SharedAccessKeyName={};SharedAccessKey={}{}",
                       port, policy, space.policies[policy].key,
                       options.tls ? "" : ";UseDevelopmentEmulator=true");
  };
  return fmt::format(
      "EVENTHUB_CONNECTION_STRING='{0}'\nFOREBAY_SEND_CONNECTION_STRING='{1}'\n"
      "DATABRICKS_WORKSPACE_URL='{2}://127.0.0.1:{3}'\nZEROBUS_ENDPOINT='{2}://127.0.0.1:{4}'\n"
      "DATABRICKS_CLIENT_ID='{5}'\nDATABRICKS_CLIENT_SECRET='{6}'\n"
      "QUEUE_CONNECTION_STRING='DefaultEndpointsProtocol={2};AccountName={7};AccountKey={8};"
      "QueueEndpoint={2}://127.0.0.1:{9}/{7}'\nEVENTHUB_WEBSOCKET_CONNECTION_STRING='{10}'\n"
      "DATABRICKS_TOKEN='{11}'\nDATABRICKS_WAREHOUSE_ID='{12}'\n",
      connection_string("listen", options.amqp_port), connection_string("send", options.amqp_port),
      options.tls ? "https" : "http", options.workspace_port, options.zerobus_port,
      workspace.client_id, workspace.client_secret, kQueueAccount, kQueueKey, options.queue_port,
      connection_string("listen", options.websocket_port), workspace.operator_token,
      workspace.warehouse_id);
}

Status Serve(Options options) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);

  std::filesystem::create_directories(options.folder);
  Namespace space;
  {
    const MutexLock lock(space.mutex);
    space.policies = {{"listen", {"emulator+SECRET/listen=", true, false}},
                      {"send", {"emulator+SECRET/send=", false, true}}};
    CreateHub(space, options.hub, options.partitions);
  }
  Workspace workspace{.folder = options.folder, .keep_rows = !options.discard_rows};
  Certificate tls;
  if (options.tls) {
    ASSIGN_OR_RETURN(tls, MakeCertificate(options.folder, options.tls_names));
  }

  ASSIGN_OR_RETURN(const auto hubs, ServeHubs(space, options.amqp_port, tls));
  ASSIGN_OR_RETURN(const auto zerobus, ServeZerobus(workspace, options.zerobus_port, tls));
  ASSIGN_OR_RETURN(const auto websockets, ServeWebSockets(*hubs, options.websocket_port, tls));
  Queue queue(space.entra);
  ASSIGN_OR_RETURN(const auto queue_server,
                   net::HttpServer::Start({.port = options.queue_port,
                                           .certificate_file = tls.certificate_file,
                                           .key_file = tls.key_file},
                                          {std::bind_front(&Queue::Serve, &queue)}));
  const Worker answers("queue", queue.wake, [&] { return queue.AnswerDelayed(); });
  const auto answer = [&](const net::HttpRequest& request, const net::Respond& respond) {
    std::optional<net::HttpResponse> from_entra = space.entra.Answer(request);
    net::HttpResponse response;
    if (from_entra) {
      response = *std::move(from_entra);
    } else {
      response = request.url.starts_with("/emulator")
                     ? AnswerControl(space, workspace, queue, request)
                     : AnswerWorkspace(workspace, space.entra, request);
    }
    response.headers["date"] = HttpDate(WallMillis());
    respond(std::move(response));
  };
  ASSIGN_OR_RETURN(const auto http,
                   net::HttpServer::Start({.port = options.workspace_port,
                                           .certificate_file = tls.certificate_file,
                                           .key_file = tls.key_file},
                                          {answer}));
  options.amqp_port = hubs->port();
  options.websocket_port = websockets->port();
  options.zerobus_port = zerobus->port();
  options.queue_port = queue_server->port();
  options.workspace_port = http->port();
  const std::string settings = Settings(options, space, workspace);
  RETURN_IF_ERROR(ReplaceFile(workspace.folder / "emulator.env", settings));
  std::cout << settings << std::flush;

  int received = 0;
  sigwait(&signals, &received);
  return Ok();
}

int Main(int argc, char** argv) {
  Options options;
  CLI::App app("Emulates Event Hubs, a queue, Zerobus and a Databricks workspace on loopback.",
               "forebay-emulator");
  app.option_defaults()->always_capture_default();
  app.add_option(
         "--dir", options.folder,
         "Where to write emulator.env, which appears once it is ready, and each table's rows")
      ->required();
  app.add_option("--hub", options.hub, "The hub to start with");
  app.add_option("--partitions", options.partitions, "Its partitions")->check(CLI::Range(1, 1024));
  app.add_flag("--tls", options.tls, "Serve TLS, with a new certificate.pem in the folder");
  app.add_option("--tls-names", options.tls_names, "The names in that certificate");
  app.add_flag("--discard-rows", options.discard_rows, "Check and count rows, but keep none");
  const CLI::Range port(0, 65535);
  app.add_option("--amqp-port", options.amqp_port, "0 picks a free port")->check(port);
  app.add_option("--websocket-port", options.websocket_port, "0 picks a free port")->check(port);
  app.add_option("--zerobus-port", options.zerobus_port, "0 picks a free port")->check(port);
  app.add_option("--queue-port", options.queue_port, "0 picks a free port")->check(port);
  app.add_option("--workspace-port", options.workspace_port, "0 picks a free port")->check(port);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const Status status = Serve(options);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace forebay::emulator

int main(int argc, char** argv) {
  try {
    return forebay::emulator::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "forebay-emulator: " << error.what() << '\n';
    return 1;
  }
}
