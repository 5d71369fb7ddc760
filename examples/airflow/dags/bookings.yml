# Airline bookings, from a PostgreSQL database.
rowfate: 1
name: bookings
timezone: UTC
source: {type: postgres, url: "${BOOKINGS_SOURCE_URL}", schema: "bookings"}

tables:
  airports:
    load: snapshot
    key: [airport_code]
    columns:
      airport_code: text
      airport_name: {type: text, required: true, field: [airport_name, ru]}
      city: {type: text, required: true, field: [city, ru]}
      country: {type: text, required: true, field: [country, ru]}
      coordinates: text
      timezone: {type: text, required: true}

  airplanes:
    load: snapshot
    key: [airplane_code]
    columns:
      airplane_code: text
      model: {type: text, required: true, field: [model, ru]}
      range_km: {type: int32, field: range}
      speed_kmh: {type: int32, field: speed}

  routes:
    load: snapshot
    key: [route_no, validity]
    columns:
      route_no: text
      validity: text
      departure_airport: {type: text, required: true}
      arrival_airport: {type: text, required: true}
      airplane_code: {type: text, required: true}
      days_of_week: array(int32)
      departure_time: {type: time, required: true, field: scheduled_time}
      duration: {type: interval, required: true}
    references:
      - {columns: [departure_airport], table: airports}
      - {columns: [arrival_airport], table: airports}
      - {columns: [airplane_code], table: airplanes}

  seats:
    load: snapshot
    key: [airplane_code, seat_no]
    columns:
      airplane_code: text
      seat_no: text
      fare_conditions: {type: text, required: true}
    references:
      - {columns: [airplane_code], table: airplanes}

  bookings:
    load: upsert
    source: {cursor: event_ts, lookback: 10m}
    key: [book_ref]
    columns:
      book_ref: text
      book_date: {type: timestamptz, required: true}
      total_amount: {type: "decimal(10,2)", required: true}
      event_ts: timestamp

  tickets:
    load: upsert
    source: {cursor: event_ts, lookback: 10m}
    key: [ticket_no]
    columns:
      ticket_no: text
      book_ref: {type: text, required: true}
      passenger_id: {type: text, required: true}
      passenger_name: {type: text, required: true}
      is_outbound: {type: bool, field: outbound}
      event_ts: timestamp
    references:
      - {columns: [book_ref], table: bookings}

  flights:
    load: upsert
    source: {cursor: event_ts, lookback: 10m}
    key: [flight_id]
    columns:
      flight_id: int32
      route_no: {type: text, required: true}
      status: {type: text, required: true}
      scheduled_departure: timestamptz
      scheduled_arrival: timestamptz
      actual_departure: timestamptz
      actual_arrival: timestamptz
      event_ts: timestamp
    references:
      - {columns: [route_no], table: routes, to: [route_no]}

  segments:
    load: upsert
    source: {cursor: event_ts, lookback: 10m}
    key: [ticket_no, flight_id]
    greenplum: {distributed_by: [ticket_no]}
    columns:
      ticket_no: text
      flight_id: int32
      fare_conditions: {type: text, required: true}
      segment_amount: {type: "decimal(10,2)", field: price}
      event_ts: timestamp
    references:
      - {columns: [ticket_no], table: tickets}
      - {columns: [flight_id], table: flights, backfill: true}

  boarding_passes:
    load: upsert
    source: {cursor: event_ts, lookback: 10m}
    key: [ticket_no, flight_id]
    greenplum: {distributed_by: [ticket_no]}
    columns:
      ticket_no: text
      flight_id: int32
      seat_no: {type: text, required: true}
      boarding_no: int32
      boarding_time: timestamptz
      event_ts: timestamp
    references:
      - {columns: [ticket_no, flight_id], table: segments}
