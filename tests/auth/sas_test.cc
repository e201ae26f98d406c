#include "auth/sas.h"

#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

TEST(Sas, MatchesWhatMicrosoftsSdkComputes) {
  EXPECT_EQ(auth::SignSas("sb://ns.servicebus.windows.net/hub", "listen", "a2V5", 1700000000),
            "SharedAccessSignature sr=sb%3A%2F%2Fns.servicebus.windows.net%2Fhub"
            "&sig=lTNdrhUIJIma%2FZ9fqSNYQmt%2FCCc3e8XBjfPGP717AzU%3D&se=1700000000&skn=listen");
}

}  // namespace
}  // namespace forebay::testing
