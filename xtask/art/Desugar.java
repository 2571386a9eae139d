import static org.objectweb.asm.Opcodes.*;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Handle;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;

/**
 * Copies a folder of classes, and replaces each lambda with a class of its own.
 *
 * <p>ART cannot link a lambda at run time. D8 would do this step, but Debian has only dx.
 *
 * <p>A lambda's class only keeps the captured values, and forwards each call to a new static method
 * of the class that made it. That method may call a private body, and converts the arguments.
 */
final class Desugar extends ClassVisitor {
    private static final Type OBJECT = Type.getType(Object.class);
    private static final Method CONSTRUCTOR = new Method("<init>", "()V");

    private final List<Lambda> lambdas = new ArrayList<>();
    private Type host;
    private boolean isInterface;

    /**
     * One place that makes a lambda.
     *
     * @param factory takes the captured values, and returns the interface
     * @param erased the interface's method
     * @param actual that method's type, with the type arguments filled in
     */
    private record Lambda(Type type, Method factory, Method erased, Type actual, Handle body) {
        /** The host's new method: the captured values, and then the call's arguments. */
        Method forwardedTo() {
            Type[] parameters = Stream.of(factory, erased)
                    .flatMap(method -> Stream.of(method.getArgumentTypes()))
                    .toArray(Type[]::new);
            String name = type.getInternalName().replace('/', '$');
            return new Method(name, erased.getReturnType(), parameters);
        }
    }

    private Desugar(ClassWriter writer) {
        super(ASM9, writer);
    }

    public static void main(String[] arguments) throws IOException {
        Path from = Path.of(arguments[0]);
        Map<String, byte[]> files = new HashMap<>();
        try (Stream<Path> paths = Files.walk(from)) {
            for (Path path : paths.filter(Files::isRegularFile).toList()) {
                String name = from.relativize(path).toString();
                byte[] bytes = Files.readAllBytes(path);
                files.put(name, name.endsWith(".class") ? rewrite(bytes, files) : bytes);
            }
        }
        for (Map.Entry<String, byte[]> file : files.entrySet()) {
            Path path = Path.of(arguments[1], file.getKey());
            Files.createDirectories(path.getParent());
            Files.write(path, file.getValue());
        }
    }

    /** Returns the class without its lambdas, and adds theirs to {@code files}. */
    private static byte[] rewrite(byte[] original, Map<String, byte[]> files) {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        Desugar desugar = new Desugar(writer);
        new ClassReader(original).accept(desugar, 0);
        for (Lambda lambda : desugar.lambdas) {
            files.put(lambda.type.getInternalName() + ".class", desugar.classOf(lambda));
        }
        return desugar.lambdas.isEmpty() ? original : writer.toByteArray();
    }

    @Override
    public void visit(int version, int access, String name, String signature, String parent, String[] interfaces) {
        host = Type.getObjectType(name);
        isInterface = (access & ACC_INTERFACE) != 0;
        super.visit(version, access, name, signature, parent, interfaces);
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
        return new MethodVisitor(ASM9, super.visitMethod(access, name, type, signature, thrown)) {
            @Override
            public void visitInvokeDynamicInsn(String method, String factory, Handle linker, Object... given) {
                if (!linker.getOwner().equals("java/lang/invoke/LambdaMetafactory")) {
                    throw new IllegalArgumentException(host.getClassName() + " is newer than Java 8");
                }
                String owner = host.getInternalName() + "$Lambda$" + lambdas.size();
                Method erased = new Method(method, ((Type) given[0]).getDescriptor());
                lambdas.add(new Lambda(
                        Type.getObjectType(owner), new Method("new", factory), erased, (Type) given[2], (Handle) given[1]));
                visitMethodInsn(INVOKESTATIC, owner, "new", factory, false);
            }
        };
    }

    @Override
    public void visitEnd() {
        lambdas.forEach(this::addCallOfBody);
        super.visitEnd();
    }

    private void addCallOfBody(Lambda lambda) {
        Handle body = lambda.body;
        Type owner = Type.getObjectType(body.getOwner());
        Type result = Type.getReturnType(body.getDesc());
        List<Type> expected = new ArrayList<>(List.of(Type.getArgumentTypes(body.getDesc())));
        GeneratorAdapter code = method(cv, ACC_STATIC, lambda.forwardedTo());
        if (body.getTag() == H_NEWINVOKESPECIAL) {
            code.newInstance(owner);
            code.dup();
            result = owner;
        } else if (body.getTag() != H_INVOKESTATIC) {
            expected.add(0, owner);
        }

        int captured = lambda.factory.getArgumentTypes().length;
        code.loadArgs(0, captured);
        for (int index = captured; index < expected.size(); index++) {
            Type actual = lambda.actual.getArgumentTypes()[index - captured];
            code.loadArg(index);
            adapt(code, code.getArgumentTypes()[index], actual);
            adapt(code, actual, expected.get(index));
        }
        int opcode = switch (body.getTag()) {
            case H_INVOKESTATIC -> INVOKESTATIC;
            case H_INVOKEVIRTUAL -> INVOKEVIRTUAL;
            case H_INVOKEINTERFACE -> INVOKEINTERFACE;
            default -> INVOKESPECIAL;
        };
        code.visitMethodInsn(opcode, body.getOwner(), body.getName(), body.getDesc(), body.isInterface());
        adapt(code, result, code.getReturnType());
        end(code);
    }

    /** Every lambda is serializable here, which spares reading the flag that says so. */
    private byte[] classOf(Lambda lambda) {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        String[] interfaces = {lambda.factory.getReturnType().getInternalName(), "java/io/Serializable"};
        writer.visit(V1_8, ACC_SUPER, lambda.type.getInternalName(), null, OBJECT.getInternalName(), interfaces);

        GeneratorAdapter constructor = method(writer, 0, CONSTRUCTOR);
        constructor.loadThis();
        constructor.invokeConstructor(OBJECT, CONSTRUCTOR);
        end(constructor);

        GeneratorAdapter factory = method(writer, ACC_STATIC, lambda.factory);
        GeneratorAdapter call = method(writer, 0, lambda.erased);
        factory.newInstance(lambda.type);
        factory.dup();
        factory.invokeConstructor(lambda.type, CONSTRUCTOR);
        Type[] captured = lambda.factory.getArgumentTypes();
        for (int index = 0; index < captured.length; index++) {
            String field = "captured" + index;
            writer.visitField(ACC_PRIVATE, field, captured[index].getDescriptor(), null, null);
            factory.dup();
            factory.loadArg(index);
            factory.putField(lambda.type, field, captured[index]);
            call.loadThis();
            call.getField(lambda.type, field, captured[index]);
        }
        end(factory);

        Method target = lambda.forwardedTo();
        call.loadArgs();
        call.visitMethodInsn(INVOKESTATIC, host.getInternalName(), target.getName(), target.getDescriptor(), isInterface);
        end(call);
        return writer.toByteArray();
    }

    /** Casts, boxes or unboxes the top of the stack. A result that nobody wants is left there. */
    private static void adapt(GeneratorAdapter code, Type from, Type to) {
        if (from.equals(to) || to.getSort() == Type.VOID) {
            return;
        }
        if (isReference(from)) {
            code.unbox(to); // To a reference, this is a cast.
        } else if (isReference(to)) {
            code.valueOf(from);
        } else {
            code.cast(from, to);
        }
    }

    private static boolean isReference(Type type) {
        return type.getSort() == Type.OBJECT || type.getSort() == Type.ARRAY;
    }

    private static GeneratorAdapter method(ClassVisitor owner, int access, Method method) {
        return new GeneratorAdapter(ACC_PUBLIC | access, method, null, null, owner);
    }

    private static void end(GeneratorAdapter code) {
        code.returnValue();
        code.endMethod();
    }
}
