package pilotfish.cassandra.json;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The text forms of {@code timestamp}, {@code date} and {@code time}. */
final class Times {
    /** A date is stored as an unsigned day count in which this is 1970-01-01. */
    private static final long EPOCH_DAY = 1L << 31;

    private static final Pattern DATE = Pattern.compile("(-?\\d{1,7})-(\\d\\d?)-(\\d\\d?)");
    private static final Pattern TIMESTAMP = Pattern.compile(
            "(\\d{4}-\\d\\d-\\d\\d)(?:[T ](\\d\\d:\\d\\d(?::\\d\\d(?:\\.\\d{1,3})?)?))?(Z|[+-]\\d\\d:?\\d\\d)?");

    /** ScyllaDB's calendar starts here. Earlier timestamps must come as milliseconds. */
    private static final int FIRST_YEAR = 1400;

    private Times() {}

    static String printTimestamp(long millis) {
        LocalDateTime time = LocalDateTime.ofInstant(Instant.ofEpochMilli(millis), ZoneOffset.UTC);
        return String.format(Locale.ROOT, "%s %tT.%<tLZ", print(time.toLocalDate()), time);
    }

    static String printDate(int stored) {
        return print(LocalDate.ofEpochDay(Integer.toUnsignedLong(stored) - EPOCH_DAY));
    }

    static String printTime(long nanos) {
        checkTrue(nanos >= 0 && nanos < TimeUnit.DAYS.toNanos(1), "%s nanoseconds is not a time of day", nanos);
        return String.format(Locale.ROOT, "%tT.%<tN", LocalTime.ofNanoOfDay(nanos));
    }

    /** ISO 8601 puts a plus sign before years of over four digits; CQL does not. */
    private static String print(LocalDate date) {
        return date.toString().replace("+", "");
    }

    static long parseTimestamp(String text) {
        Matcher parts = TIMESTAMP.matcher(text);
        if (!parts.matches()) {
            return Long.parseLong(text);
        }
        LocalDate date = LocalDate.parse(parts.group(1));
        if (date.getYear() < FIRST_YEAR) {
            throw new IllegalArgumentException("years before " + FIRST_YEAR + " must be given in milliseconds");
        }
        LocalTime time = parts.group(2) == null ? LocalTime.MIDNIGHT : LocalTime.parse(parts.group(2));
        ZoneId zone = parts.group(3) == null ? ZoneId.systemDefault() : ZoneOffset.of(parts.group(3));
        return date.atTime(time).atZone(zone).toInstant().toEpochMilli();
    }

    static int parseDate(String text) {
        Matcher parts = DATE.matcher(text);
        if (!parts.matches()) {
            return Integer.parseUnsignedInt(text);
        }
        LocalDate date = LocalDate.of(
                Integer.parseInt(parts.group(1)), Integer.parseInt(parts.group(2)), Integer.parseInt(parts.group(3)));
        return (int) (Math.toIntExact(date.toEpochDay()) + EPOCH_DAY);
    }

    static long parseTime(String text) {
        return LocalTime.parse(text).toNanoOfDay();
    }
}
