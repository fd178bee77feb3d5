package peer;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.springframework.core.io.AbstractResource;

/** A partition of a CSV file: a range of whole records, so that no reader skips another's. */
final class Slice extends AbstractResource {
    private final Path file;
    private final long start;
    private final long end;

    private Slice(Path file, long start, long end) {
        this.file = file;
        this.start = start;
        this.end = end;
    }

    /** Cuts only at line ends outside quotes, which takes a scan from the start. */
    static List<Slice> of(Path file, int count) throws IOException {
        var slices = new ArrayList<Slice>();
        try (var channel = FileChannel.open(file)) {
            var buffer = ByteBuffer.allocate(1 << 16);
            long size = channel.size(), start = 0, position = 0;
            boolean quoted = false;
            while (slices.size() < count - 1 && channel.read(buffer.clear()) > 0) {
                for (int i = 0; i < buffer.position(); i++) {
                    byte next = buffer.get(i);
                    position++;
                    quoted ^= next == '"';
                    if (next == '\n' && !quoted && position - start > size / count) {
                        slices.add(new Slice(file, start, position));
                        start = position;
                    }
                }
            }
            slices.add(new Slice(file, start, size));
        }
        return slices;
    }

    boolean isFirst() {
        return start == 0;
    }

    @Override
    public boolean exists() {
        return true;
    }

    @Override
    public String getDescription() {
        return "load-from-" + start;
    }

    @Override
    public InputStream getInputStream() throws IOException {
        var channel = FileChannel.open(file).position(start);
        return new InputStream() {
            @Override
            public int read(byte[] into, int offset, int length) throws IOException {
                int wanted = (int) Math.min(length, end - channel.position());
                return wanted == 0 ? -1 : channel.read(ByteBuffer.wrap(into, offset, wanted));
            }

            @Override
            public int read() throws IOException {
                byte[] one = new byte[1];
                return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
            }

            @Override
            public void close() throws IOException {
                channel.close();
            }
        };
    }
}
