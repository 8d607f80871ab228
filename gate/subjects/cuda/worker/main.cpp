// attncheck-worker LIBRARY [FOLDER-OF-STAND-INS ARCHITECTURE]
// Runs a subject for the gate, in a process that the subject is free to bring down. If the library
// is "", it only describes the device.

#include <fmt/format.h>

#include "gate/subjects/cuda/worker/cuda_runtime.hpp"
#include "gate/subjects/cuda/worker/pass.hpp"
#include "support/process.hpp"

namespace attncheck::worker {
namespace {

using protocol::Greeting;

std::optional<Library> greet(const Channel& channel, const std::string& path,
                             const std::optional<StandIn>& stand_in) {
  Greeting greeting;
  std::optional<Library> library;
  try {
    const Imports imports = imports_of(path);
    load_runtime(stand_in, imports, greeting);
    if (path.empty()) throw BadLibrary("no library was named");
    library = load_library(path, imports);
    greeting.declaration = library->declaration;
    if (greeting.declaration.name != nullptr) greeting.message = greeting.declaration.name;
  } catch (const NoDevice& error) {
    greeting.status = Greeting::Status::no_device;
    greeting.message = error.what();
  } catch (const BadLibrary& error) {
    greeting.status = Greeting::Status::bad_library;
    greeting.message = error.what();
  }
  protocol::send_greeting(channel, greeting);
  return library;
}

void serve_one(const Channel& channel, const Library& library) {
  protocol::Request request = protocol::receive_request(channel);
  run_pass(library, request, [&](const protocol::Reply& reply) {
    std::ignore = std::fflush(nullptr);  // the gate may kill this process once it has the reply
    protocol::send_reply(channel, reply, request.buffers);
  });
}

}  // namespace
}  // namespace attncheck::worker

// An exception that the subject is not expected to throw aborts the process, and so the case.
int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  namespace worker = attncheck::worker;
  if (argc < 2) {
    fmt::print(stderr, "attncheck starts this program itself\n");
    return 2;
  }
  attncheck::become_worker();
  const attncheck::Channel channel(attncheck::kWorkerSocket);
  try {
    const auto library =
        worker::greet(channel, argv[1],
                      argc > 3 ? std::optional(worker::StandIn{argv[2], argv[3]}) : std::nullopt);
    if (!library) return 1;
    for (;;) worker::serve_one(channel, *library);
  } catch (const attncheck::ChannelBroken&) {
    return 0;  // the gate has finished
  }
}
