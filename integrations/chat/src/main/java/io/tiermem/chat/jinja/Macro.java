package io.tiermem.chat.jinja;

import java.util.List;
import java.util.Map;

/** A macro, with the default of each parameter and the scope that defined it. */
record Macro(String name, Map<String, Expression> parameters, Statement body, Scope home) implements Callable {
    @Override
    public Object call(Arguments arguments) {
        Map<String, Object> given =
                arguments.bind(name, parameters.keySet().toArray(String[]::new)).named();
        Scope scope = home.child();
        // Extra arguments have been refused, so these two are empty.
        scope.set("varargs", new Values.Tuple(List.of()));
        scope.set("kwargs", Map.of());
        parameters.keySet().forEach(key -> scope.set(key, given.getOrDefault(key, Undefined.named(key))));
        return Budget.deeper(() -> {
            parameters.forEach((key, fallback) -> {
                if (!given.containsKey(key)) {
                    scope.set(key, fallback.evaluate(scope));
                }
            });
            var out = new Output();
            body.run(scope, out);
            return out.finish();
        });
    }
}
