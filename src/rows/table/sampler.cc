#include "rows/table/sampler.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {

Result<std::unique_ptr<Sampler>> Sampler::Make(const EventFormats& formats,
                                               const config::RowShape& shape,
                                               const std::vector<config::Column>& table) {
  const config::Reducing& reducing = *shape.reducing;
  config::RowShape records = shape.of_records();
  records.record_type = config::RecordType::kJson;
  // Most records give no row, so only the columns that decide that are worth making. Without a
  // schema, any other would be taken for a field of the body.
  std::erase_if(records.envelope, [&](const config::EnvelopeColumn& column) {
    const auto is_it = [&](const std::string& name) {
      return EqualIgnoringCase(name, column.column.name);
    };
    return !records.takes_columns_from_table() && column.fact != config::Fact::kConstant &&
           column.fact != config::Fact::kBody && column.fact != config::Fact::kRecordIndex &&
           !is_it(reducing.time) && !is_it("quality") &&
           std::ranges::none_of(reducing.key, is_it) &&
           std::ranges::none_of(reducing.values, is_it);
  });
  ASSIGN_OR_RETURN(
      Layout layout,
      LayOut(records, records.takes_columns_from_table() ? table : std::vector<config::Column>()));
  ASSIGN_OR_RETURN(std::unique_ptr<SampleWriter> writer,
                   SampleWriter::Make(reducing, records.splitting.format->series, layout.row,
                                      layout.body_columns + records.fields.size()));
  auto sampler = std::make_unique<Sampler>();
  sampler->writer_ = writer.get();
  sampler->maker_.emplace(formats, std::move(records), std::move(layout), nullptr,
                          std::make_shared<ArrivalWatch>(), std::move(writer));
  return sampler;
}

Status Sampler::Read(std::size_t record, relay::Sample& sample) {
  RETURN_IF_ERROR(maker_->Make(record, unused_));
  writer_->Take(sample);
  if (!arrived_us_) arrived_us_ = maker_->ArrivalMicros();
  sample.arrived_us = *arrived_us_;
  return Ok();
}

}  // namespace forebay::rows
