package io.tiermem.chat.jinja;

/** A {@code for} loop. Each pass has a scope of its own, so a {@code set} in the body does not outlive it. */
record ForStatement(Target target, Expression items, Expression test, Statement body, Statement otherwise)
        implements Statement {
    @Override
    public Flow run(Scope scope, Output out) {
        var loop = new Loop(
                Generator.filter(items.evaluate(scope), item -> Values.isTrue(test.evaluate(bind(scope, item)))));
        // Jinja runs the else part unless some pass has reached the end of the body.
        boolean finishedPass = false;
        Flow flow = Flow.NORMAL;
        while (flow != Flow.BREAK && loop.hasNext()) {
            Scope pass = bind(scope, loop.next());
            pass.set("loop", loop);
            flow = body.run(pass, out);
            finishedPass |= flow == Flow.NORMAL;
        }
        return finishedPass ? Flow.NORMAL : otherwise.run(scope.child(), out);
    }

    private Scope bind(Scope outer, Object item) {
        Budget.spend(1);
        Scope scope = outer.child();
        target.assign(scope, item);
        return scope;
    }
}
