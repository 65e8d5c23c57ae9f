// A Jetty server on the loopback address, which prints its URL. Each page is a sorted table.
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Random;
import java.util.TreeMap;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.handler.AbstractHandler;

public class Site extends AbstractHandler {
  @Override
  public void handle(String target, Request base, HttpServletRequest request, HttpServletResponse response)
      throws IOException {
    TreeMap<String, Integer> rows = new TreeMap<>();
    new Random().ints(300).forEach(number -> rows.put(Integer.toHexString(number), number));
    response.setContentType("text/html; charset=utf-8");
    for (var row : rows.entrySet()) response.getWriter().printf("<tr><td>%s<td>%d%n", row.getKey(), row.getValue());
    base.setHandled(true);
  }

  public static void main(String[] arguments) throws Exception {
    Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(new Site());
    server.start();
    System.out.println(server.getURI());
  }
}
