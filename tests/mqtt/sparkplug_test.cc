// The payloads in hexadecimal were made by Eclipse Tahu's encoder (npm's sparkplug-payload 1.0.3)
// and by pysparkplug 0.6.1.
#include <nlohmann/json.hpp>

#include "rows/table/preview.h"
#include "sources/mqtt/messages/event.h"
#include "sources/mqtt/messages/event_generated.h"
#include "sources/mqtt/messages/nodes.h"
#include "tests/mqtt/memo_store.h"
#include "tests/support/config_text.h"
#include "tests/support/hex.h"
#include "tests/support/manual_clock.h"
#include "tests/support/sparkplug_payloads.h"

namespace forebay::mqtt {
namespace {

using Json = nlohmann::json;
using testing::Hex;
using testing::Must;

// seq 7; t is an Int16 with the alias 1.
const std::string kTahuBirth = Hex(
    "088899a6e5b733122b0a0174100120024a1c0a04756e69740a036c6f771205080c42014b1208080118fbffffff0f"
    "50a9ffffff0f120d0a0175100220075880d0acf30e12130a0166100318f0a0a6e5b733200965cdcccc3d12070a01"
    "6e200a3801122e0a016420108a012608021201611201621801180c220d0a0608ffffffff0f0a0332017822090a02"
    "08020a0332017912280a016d201392012012080a026f6e200b70011a0b0a0170100318fdffffff0f22054d6f746f"
    "7228001807");
const std::string kPythonData = Hex(
    "088899a6e5b73312100a0161188899a6e5b733200250a9ff0312170a0162188899a6e5b733200458feffffffffff"
    "ffffff0112170a0163188899a6e5b733200858ffffffffffffffffff0112110a0164188899a6e5b7332011820102"
    "010212130a0165188899a6e5b7332017820104ffff020012140a0166188899a6e5b733202082010503000000a012"
    "130a0167188899a6e5b73320218201047800790012150a0168188899a6e5b733200a69000000000000f87f1801");
// seq 8; only the alias 1, and -87 in sixteen bits.
const std::string kPythonAlias = Hex("088899a6e5b733120d1001188899a6e5b73350a9ff031808");
// The alias 1 is now x, a UInt16.
const std::string kOtherBirth = Hex("1207 0a01'x' 1001 2006 1807");

template <typename Holder>
sparkplug::Metric* Add(Holder& holder, const std::string& name) {
  sparkplug::Metric* metric = holder.add_metrics();
  metric->set_name(name);
  return metric;
}

class Sparkplug : public ::testing::Test {
 protected:
  // The event, as the log would hold it.
  std::string Receive(const std::string& type_and_node, const std::string& body) {
    nodes_.OnMessage({"spBv1.0/g/" + type_and_node, body});
    clock_.now += 1min;
    nodes_.Step();
    news_ = nodes_.TakeNews();
    return event_;
  }

  // For each row, the values that it has of `columns`.
  static Json Rows(const std::string& event,
                   const std::vector<std::string>& columns = {"metric", "long_value",
                                                              "double_value", "boolean_value",
                                                              "string_value"},
                   const std::string& keys = "format = 'sparkplug'") {
    const auto shape =
        Must(testing::SourceWith("type = 'mqtt'\nbroker = 'mqtt://b'\ntopics = '#'\n" + keys)).rows;
    Json rows = Json::array();
    Must(rows::PreviewRows(app::EventFormats(), shape, {}))(
        {"s", "mqtt"}, {0, event}, [&](std::size_t, const Result<std::string>& text) {
          if (!text.ok()) return rows.push_back(Message(text.status()));
          const Json row = Json::parse(*text);
          Json& values = rows.emplace_back(Json::array());
          for (const std::string& column : columns) {
            if (row.contains(column)) values.push_back(row[column]);
          }
        });
    return rows;
  }

  testing::ManualClock clock_;
  std::string event_;
  testing::MemoStore store_;
  Nodes nodes_{store_.state(), clock_, {{"#"}, 1 << 20, 1min}, [this](const MqttMessage& message) {
                 event_ = Encode("run", message);
               }};
  Nodes::News news_;
};

TEST_F(Sparkplug, EveryTypeComesOutRightFromEitherEncoder) {
  const std::string birth = Receive("NBIRTH/n", kTahuBirth);
  EXPECT_EQ(Rows(birth), Json::parse(R"([["t", -87], ["u", 4000000000], ["f", 0.1], ["n"],
    ["d", "{\"columns\":[\"a\",\"b\"],\"rows\":[[-1,\"x\"],[2,\"y\"]]}"],
    ["m", "{\"is_definition\":false,\"parameters\":{\"p\":-3},\"template_ref\":\"Motor\"}"],
    ["m/on", true]])"));
  const Json more = Rows(birth, {"group_id", "node_id", "message_type", "datatype", "measured_at",
                                 "record_index", "metric_properties"});
  EXPECT_EQ(
      more[0],
      Json::parse(
          R"(["g", "n", "NBIRTH", "Int16", 1767323045000000, 0, "{\"low\":-5,\"unit\":\"K\"}"])"));
  EXPECT_EQ(more[2], Json::parse(R"(["g", "n", "NBIRTH", "Float", 1767323046000000, 2])"));
  EXPECT_EQ(Rows(Receive("NDATA/n", kPythonData)),
            Json::parse(R"([["a", -87], ["b", -2], ["c", "18446744073709551615"], ["d", "AQI="],
    ["e", "[-1,2]"], ["f", "[true,false,true]"], ["g", "[\"x\",\"y\"]"], ["h", "NaN"]])"));
}

TEST_F(Sparkplug, AnAliasResolvesByTheBirthBeforeIt) {
  const std::string orphan = Receive("DDATA/n/d", kPythonAlias);
  EXPECT_EQ(news_.unresolved_aliases, 1);
  Receive("DBIRTH/n/d", kTahuBirth);
  const std::string first = Receive("DDATA/n/d", kPythonAlias);
  const std::string of_another_device = Receive("DDATA/n/e", kPythonAlias);
  Receive("DBIRTH/n/d", kOtherBirth);
  const std::string second = Receive("DDATA/n/d", kPythonAlias);
  Receive("NBIRTH/n", kTahuBirth);
  const std::string after_node_birth = Receive("DDATA/n/d", kPythonAlias);

  EXPECT_EQ(Rows(first), Json::parse(R"([["t", -87]])"));
  EXPECT_EQ(Rows(second), Json::parse(R"([["x", 65449]])"));
  for (const std::string& event : {orphan, of_another_device, after_node_birth})
    EXPECT_EQ(Rows(event, {"metric", "alias"}), Json::parse("[[1]]"));
}

TEST_F(Sparkplug, ARebirthRequestIsACommandToTheNode) {
  Receive("DDATA/n/d", kPythonAlias);
  const MqttMessage request = nodes_.rebirths().TakeRequest().value_or(MqttMessage());
  EXPECT_EQ(request.topic, "spBv1.0/g/NCMD/n");
  EXPECT_EQ(Rows(Encode("run", request)), Json::parse(R"([["Node Control/Rebirth", true]])"));
}

TEST_F(Sparkplug, AnIntegerWhoseSignCannotBeKnownIsTextAndIsCounted) {
  sparkplug::Payload data;
  for (const std::uint32_t bits : {127U, 249U, 300U, 65'529U, 70'000U, 4'294'967'289U})
    Add(data, "x")->set_int_value(bits);
  Add(data, "x")->set_long_value(4'294'967'289U);
  Add(data, "x")->set_long_value(-7);
  EXPECT_EQ(Rows(Receive("NDATA/n", data.SerializeAsString()), {"long_value", "string_value"}),
            Json::parse(R"([[127], ["249"], [300], ["65529"], [70000], ["4294967289"], [4294967289],
                            ["18446744073709551609"]])"));
  EXPECT_EQ(news_.unknown_signs, 4);
}

// Two buffered samples of Motor/Drive/Torque, the second by its alias and of bad quality.
std::string TwoSamples() {
  sparkplug::Payload data = testing::Numbered(1, 9000);
  sparkplug::Metric& motor = *data.add_metrics();
  motor.set_alias(1);
  sparkplug::Template& drive = *Add(*motor.mutable_instance(), "Drive")->mutable_instance();
  sparkplug::Metric& first = *Add(drive, "Torque");
  first.set_int_value(-7);
  first.set_timestamp(1000);
  first.set_is_historical(true);
  sparkplug::Metric& second = *drive.add_metrics();
  second.set_alias(1);
  second.set_int_value(0xFFF8);
  second.mutable_properties()->add_keys("Quality");
  second.mutable_properties()->add_values()->set_int_value(0);
  Add(data, "after")->set_boolean_value(true);
  return data.SerializeAsString();
}

TEST_F(Sparkplug, EachSampleOfAMemberIsARowWithTheTypeFromItsBirth) {
  EXPECT_EQ(Rows(Receive("NDATA/n", TwoSamples()), {"metric", "string_value", "metric_properties"}),
            Json::parse(R"([["4294967289", "{\"unresolved_path\":[1,\"Drive\",\"Torque\"]}"],
    ["65528", "{\"Quality\":0,\"unresolved_path\":[1,\"Drive\",1]}"], ["after"]])"));
  EXPECT_EQ(news_.unknown_signs, 2);

  sparkplug::Payload birth = testing::Numbered(0, 500);
  sparkplug::Metric& motor = *Add(birth, "Motor");
  motor.set_alias(1);
  sparkplug::Metric& torque =
      *Add(*Add(*motor.mutable_instance(), "Drive")->mutable_instance(), "Torque");
  torque.set_alias(1);
  torque.set_datatype(2);
  Receive("NBIRTH/n", birth.SerializeAsString());
  EXPECT_EQ(
      Rows(Receive("NDATA/n", TwoSamples()), {"record_index", "metric", "datatype", "long_value",
                                              "measured_at", "is_historical", "metric_properties"}),
      Json::parse(R"([[0, "Motor/Drive/Torque", "Int16", -7, 1000000, true],
    [1, "Motor/Drive/Torque", "Int16", -8, 9000000, false, "{\"Quality\":0}"],
    [2, "after", 9000000, false]])"));
  EXPECT_EQ(news_.unknown_signs + news_.unresolved_aliases, 0);
}

// Cursors and dead letters count its records, so more of them would repeat or skip rows.
TEST_F(Sparkplug, AnEventOfVersion020KeepsItsRecordsAndLosesNoSample) {
  sparkplug::Payload data;
  data.ParseFromString(TwoSamples());
  data.mutable_metrics(0)
      ->mutable_instance()
      ->mutable_metrics(0)
      ->mutable_instance()
      ->mutable_metrics(1)
      ->set_name("Torque");
  const std::string body = data.SerializeAsString();
  const std::vector<std::uint8_t> bytes(body.begin(), body.end());
  const std::vector<std::uint8_t> types = {19, 11};
  flatbuffers::FlatBufferBuilder builder;
  const std::vector names = {builder.CreateString("Motor"), builder.CreateString("")};
  builder.Finish(disk::CreateMqttMessageDirect(builder, "run", "spBv1.0/g/NDATA/n", 0, false,
                                               nullptr, nullptr, &bytes, &names, &types));
  const Json rows =
      Rows(std::string(reinterpret_cast<char*>(builder.GetBufferPointer()), builder.GetSize()),
           {"metric", "datatype", "string_value"});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[1], Json({"after", "Boolean"}));
  EXPECT_EQ(rows[0][0], "Motor");
  EXPECT_EQ(Json::parse(rows[0][2].get<std::string>())["metrics"]["Drive"]["metrics"]["Torque"],
            Json::parse(R"([
    {"value": "4294967289", "is_historical": true, "measured_at": "1970-01-01T00:00:01.000Z"},
    {"value": "65528", "is_historical": false, "properties": {"Quality": 0}}])"));
}

TEST_F(Sparkplug, AMessageWithNoMetricIsARowAndABrokenOneIsBad) {
  EXPECT_EQ(Rows(Receive("DDEATH/n/d", Hex("1803")), {"message_type", "device_id", "seq"}),
            Json::parse(R"([["DDEATH", "d", 3]])"));
  EXPECT_EQ(Rows(Encode("run", {"spBv1.0/STATE/h", "ONLINE"})), Json::parse(R"([["ONLINE"]])"));
  EXPECT_EQ(Rows(Receive("NDATA/n", kPythonData.substr(0, 12))),
            Json({"the body is not a Sparkplug B payload"}));
  EXPECT_EQ(Rows(Receive("NDATA/n", Hex("1203 0a01ff"))),
            Json({"the Sparkplug payload has text that is not UTF-8"}));
}

TEST_F(Sparkplug, TopicsAndPropertiesAreColumnsAndConditions) {
  const std::string keys =
      R"(columns = { 'topic.1' = 'line', 'topic.-1' = 'last', 'property.unit' = true }
drop_when = { topic = 'plant/+/debug/#', retained = false })";
  const std::vector<std::string> columns = {"line", "last", "unit", "properties", "qos"};
  MqttMessage message{
      .topic = "plant/7/t", .qos = 1, .properties = {{"unit", "K"}, {"a", "1"}, {"a", "2"}}};
  EXPECT_EQ(Rows(Encode("run", message), columns, keys),
            Json::parse(R"([["7", "t", "K", "{\"a\":[\"1\",\"2\"],\"unit\":\"K\"}", 1]])"));
  message.topic = "plant/7/debug/x";
  EXPECT_EQ(Rows(Encode("run", message), columns, keys), Json::array());
}

}  // namespace
}  // namespace forebay::mqtt
