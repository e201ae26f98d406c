// Linked into every program of a sanitizer build, so that the settings reach the tests' children.

// Comparing each hidden report's address with all earlier ones would take minutes for a large
// buffer.
extern "C" const char* __tsan_default_options() {
  return "halt_on_error=1:report_thread_leaks=0:suppress_equal_addresses=0";
}

// The distribution's libraries are not instrumented, so ThreadSanitizer cannot see the order that
// their own atomics give. This hides every report with one of them on either stack.
extern "C" const char* __tsan_default_suppressions() {
  return "race:librocksdb.so\n"
         "race:libgrpc.so\n"
         "race:libgrpc++.so\n"
         "race:libgpr.so\n"
         "race:libabsl_\n"
         "race:libssl.so\n"
         "race:libcrypto.so\n"
         "race:absl::*::Status::Unref\n"
         "race:libprotobuf.so\n"
         "race:include/grpcpp/\n"
         // open62541 takes a client's lock and its timer's in both orders, but only one thread ever
         // uses a client.
         "deadlock:UA_Timer_\n";
}

// libpqxx 6.4 loses one result, about 2 KB, when a connection breaks during a query.
extern "C" const char* __lsan_default_suppressions() { return "leak:libpqxx-6.4.so\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
