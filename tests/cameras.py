"""Network cameras on loopback. Each connection plays the next of some films in real time, and then breaks off."""

import base64
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import av
import cv2

LOGIN = "admin:s3cr%23t"
_AUTHORISED = f"Basic {base64.b64encode(b'admin:s3cr#t').decode()}"


def _paced(items, rate):
    start = time.monotonic()
    for index, item in enumerate(items):
        time.sleep(max(start + index / rate - time.monotonic(), 0))
        yield item


def _remux(path, sink, kind, speed, **options):
    with av.open(str(path)) as source, av.open(sink, "w", kind, container_options=options) as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for packet in _paced(packets, speed * float(source.streams.video[0].average_rate)):
            packet.stream = stream
            out.mux(packet)


class _Camera(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError, av.FFmpegError):
            while line := self.rfile.readline().decode():
                headers = dict(own.decode().strip().split(": ", 1) for own in iter(self.rfile.readline, b"\r\n"))
                method, path, version = line.split()
                answer = f"{version} 200 OK\r\nCSeq: {headers.get('CSeq', 0)}\r\n"
                if headers.get("Authorization") != _AUTHORISED:
                    self.say(answer.replace("200 OK", "401 Unauthorized") + 'WWW-Authenticate: Basic realm="door"\r\n')
                    if method == "GET":
                        return
                elif not self.server.films:
                    return
                elif "hls" in path:
                    return self.segments(answer, path)
                elif method in ("GET", "PLAY"):
                    return self.play(answer, method, path, self.server.films.pop(0))
                elif method == "DESCRIBE":
                    body = "v=0\r\ns=door\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
                    self.say(f"{answer}Content-Type: application/sdp\r\nContent-Length: {len(body)}\r\n", body)
                else:
                    self.say(f"{answer}Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n")

    def say(self, head, body=""):
        self.wfile.write(f"{head}\r\n{body}".encode())

    def segments(self, answer, path):
        """Each film is a segment of one second, which is listed when its time has come. Two are there at first."""
        if path.endswith(".ts"):
            body = self.server.films[int(path[-4])].read_bytes()
        else:
            listed = min(int(time.monotonic() - self.server.began) + 2, len(self.server.films))
            lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", *(f"#EXTINF:1,\nhls{n}.ts" for n in range(listed)), ""]
            body = "\n".join(lines).encode()
        self.say(f"{answer}Content-Length: {len(body)}\r\nConnection: close\r\n")
        self.wfile.write(body)

    def play(self, answer, method, path, film):
        speed, send = self.server.speed, self.wfile.write
        if method == "PLAY":
            self.say(f"{answer}Session: 1\r\n")
            framed = type("Sink", (), {"write": lambda _, data: send(b"$\0" + len(data).to_bytes(2) + data)})
            _remux(film, framed(), "rtp", speed, packetsize="1400", rtpflags="skip_rtcp", payload_type="96")
        elif "mjpeg" in path:
            self.say(f"{answer}Content-Type: multipart/x-mixed-replace; boundary=frame\r\n")
            with av.open(str(film)) as source:
                jpegs = [cv2.imencode(".jpg", frame.to_ndarray(format="bgr24"))[1] for frame in source.decode(video=0)]
            for jpeg in _paced(jpegs, 30 * speed):
                send(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg))
        elif "recording" in path:
            self.say(f"{answer}Content-Length: {film.stat().st_size}\r\n")
            send(film.read_bytes())
        else:
            self.say(answer)
            kind, options = ("mp4", {"movflags": "frag_every_frame+delay_moov"}) if "mp4" in path else ("mpegts", {})
            sink = type("Sink", (), {"write": lambda _, data: send(data)})()
            _remux(film, sink, kind, speed, flush_packets="1", **options)


@contextmanager
def camera(scheme, films, path="live", *, speed=1, wrap=None):
    """Its address, with the password. The films are H.264, in .ts files."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Camera) as server:
        server.films, server.speed, server.daemon_threads = list(films), speed, True
        server.began = time.monotonic()
        server.socket = wrap(server.socket) if wrap else server.socket
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{scheme}://{LOGIN}@127.0.0.1:{server.server_address[1]}/{path}"
        finally:
            server.shutdown()
